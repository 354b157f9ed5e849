turnout_test(router LINKS mock_server)
if(TURNOUT_LLAMA)
  set_source_files_properties(old_formats_test.cpp PROPERTIES COMPILE_DEFINITIONS TURNOUT_LLAMA)
endif()
