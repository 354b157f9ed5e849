turnout_test(base SOURCES files_test.cpp text_test.cpp threads_test.cpp)
