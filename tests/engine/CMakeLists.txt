turnout_test(engine SOURCES config_test.cpp engine_test.cpp overwrite_test.cpp)
