turnout_test(heads SOURCES heads_test.cpp)
