turnout_test(router SOURCES default_method_test.cpp router_test.cpp)
