turnout_layer(policy
  USES base kernels heads)
