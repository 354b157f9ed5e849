turnout_layer(policy
  SOURCES calibration.cpp metrics.cpp rehearsal.cpp scope.cpp verdicts.cpp
  USES base kernels heads)
