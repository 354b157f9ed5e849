turnout_layer(heads
  USES base kernels features
  LINKS Eigen3::Eigen)
target_include_directories(turnout_heads SYSTEM PRIVATE ${LBFGSPP_INCLUDE_DIR})
# Lets the optimiser's square roots vectorise.
set_source_files_properties(mlp.cpp PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-ftree-vectorize")
