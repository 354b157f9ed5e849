turnout_layer(store USES base)
