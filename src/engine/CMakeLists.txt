turnout_layer(engine
  SOURCES checkpoint.cpp config.cpp engine.cpp layers.cpp linear.cpp packed_cache.cpp pass.cpp positions.cpp
          tap_plan.cpp weights.cpp
  USES base kernels hub features)
# For the loop of the normalised taps.
set_source_files_properties(pass.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
