turnout_layer(analysis
  USES base kernels features engine heads policy examples router)
