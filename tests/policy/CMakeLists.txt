turnout_test(policy SOURCES calibration_test.cpp metrics_test.cpp)
