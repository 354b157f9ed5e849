turnout_test(router SOURCES default_method_test.cpp old_formats_test.cpp router_test.cpp)
