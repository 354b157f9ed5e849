turnout_test(examples SOURCES readers_test.cpp)
