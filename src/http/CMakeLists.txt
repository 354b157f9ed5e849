turnout_layer(http USES base)
