turnout_layer(features
  USES base kernels tokenizer
  LINKS PkgConfig::PCRE2)
