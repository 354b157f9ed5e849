turnout_layer(features
  SOURCES backbone.cpp courtesies.cpp pooling.cpp recipe.cpp spelling.cpp tap.cpp
  USES base kernels tokenizer
  LINKS PkgConfig::PCRE2)
