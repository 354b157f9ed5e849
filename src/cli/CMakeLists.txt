turnout_layer(cli
  USES base examples
  LINKS CLI11::CLI11)
# Linked without its private headers, so that the commands stay on the public API.
target_link_libraries(turnout_cli INTERFACE $<LINK_ONLY:turnout_analysis>)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS TURNOUT_VERSION="${PROJECT_VERSION}")

if(TURNOUT_SERVER)
  set_source_files_properties(no_serve.cpp PROPERTIES HEADER_FILE_ONLY ON)
  set_source_files_properties(serve.cpp screen.cpp migrate.cpp PROPERTIES
    INCLUDE_DIRECTORIES "$<FILTER:$<TARGET_PROPERTY:turnout_server,INTERFACE_INCLUDE_DIRECTORIES>,INCLUDE,/layers/>")
  target_link_libraries(turnout_cli INTERFACE $<LINK_ONLY:turnout_server>)
else()
  set_source_files_properties(serve.cpp screen.cpp migrate.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

add_executable(turnout main.cpp)
target_link_libraries(turnout PRIVATE turnout_cli)
set_target_properties(turnout PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
