turnout_layer(router
  USES base kernels tokenizer hub features engine examples llm heads policy)
if(TURNOUT_LLAMA)
  target_link_libraries(turnout_router PRIVATE turnout_backends)
  set_source_files_properties(gguf_model.cpp PROPERTIES COMPILE_DEFINITIONS TURNOUT_LLAMA)
endif()
