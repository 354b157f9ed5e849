turnout_test(router SOURCES router_test.cpp)
