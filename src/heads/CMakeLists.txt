turnout_layer(heads
  SOURCES distances.cpp example_index.cpp example_space.cpp factorise.cpp fitter.cpp folds.cpp head.cpp
          latentgate.cpp matrix.cpp methods.cpp minimise.cpp moments.cpp probe.cpp route_symbols.cpp settings.cpp
          statistics.cpp turnout_fitter.cpp turnout_head.cpp whitening.cpp
  USES base kernels features
  LINKS Eigen3::Eigen)
target_include_directories(turnout_heads SYSTEM PRIVATE ${LBFGSPP_INCLUDE_DIR})
