turnout_layer(llm
  USES base net examples
  LINKS PkgConfig::UTF8PROC)
