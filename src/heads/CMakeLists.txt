turnout_layer(heads
  USES base kernels features
  LINKS Eigen3::Eigen)
target_include_directories(turnout_heads SYSTEM PRIVATE ${LBFGSPP_INCLUDE_DIR})
