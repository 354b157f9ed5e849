turnout_layer(heads
  USES base kernels features
  LINKS Eigen3::Eigen)
target_include_directories(turnout_heads SYSTEM PRIVATE ${LBFGSPP_INCLUDE_DIR})
# Plain loops over a row are much of a query's time, and of an MLP's training. Neither flag changes a result.
target_compile_options(turnout_heads PRIVATE -fno-math-errno -ftree-vectorize)
