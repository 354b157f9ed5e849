turnout_layer(heads
  SOURCES distances.cpp factorise.cpp fitter.cpp folds.cpp latentgate.cpp matrix.cpp methods.cpp minimise.cpp
          moments.cpp probe.cpp settings.cpp statistics.cpp whitening.cpp
  USES base kernels features
  LINKS Eigen3::Eigen)
target_include_directories(turnout_heads SYSTEM PRIVATE ${LBFGSPP_INCLUDE_DIR})
