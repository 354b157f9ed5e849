turnout_layer(hub
  USES base net)
