turnout_layer(live USES base examples router store)
