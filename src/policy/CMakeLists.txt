turnout_layer(policy SOURCES calibration.cpp metrics.cpp USES base kernels heads)
