turnout_layer(router
  USES base kernels tokenizer hub features engine examples llm heads policy)
