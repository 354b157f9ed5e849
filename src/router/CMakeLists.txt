turnout_layer(router
  USES base kernels tokenizer hub features engine examples llm heads policy)
if(TURNOUT_LLAMA)
  # The other files are compiled as without it, so that builds with and without it share a compiler cache.
  target_link_libraries(turnout_router INTERFACE $<LINK_ONLY:turnout_backends>)
  target_sources(turnout_router PRIVATE llama/hook.cpp)
  set_source_files_properties(gguf_model.cpp llama/hook.cpp PROPERTIES COMPILE_DEFINITIONS TURNOUT_LLAMA
                              INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/layers/backends)
endif()
