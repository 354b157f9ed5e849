turnout_test(engine SOURCES engine_test.cpp)
