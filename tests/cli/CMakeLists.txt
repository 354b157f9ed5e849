turnout_test(cli SOURCES bad_input_test.cpp commands_test.cpp eval_test.cpp)
target_compile_definitions(cli_test PRIVATE TURNOUT_PROGRAM="$<TARGET_FILE:turnout>")
add_dependencies(cli_test turnout)
