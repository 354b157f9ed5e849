turnout_layer(router
  USES base kernels tokenizer hub features engine examples heads policy)
