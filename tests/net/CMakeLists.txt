add_library(mock_server STATIC mock_server.cpp)
target_compile_options(mock_server PRIVATE -O0)
target_link_libraries(mock_server PUBLIC turnout_net test_support)

turnout_test(net LINKS mock_server)
