turnout_layer(engine USES base kernels hub features)
