turnout_test(cli LINKS mock_server)
target_compile_definitions(cli_test PRIVATE TURNOUT_PROGRAM="$<TARGET_FILE:turnout>")
add_dependencies(cli_test turnout)
