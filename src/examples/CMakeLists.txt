turnout_layer(examples
  USES base)
