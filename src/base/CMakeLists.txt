turnout_layer(base
  LINKS OpenSSL::Crypto PkgConfig::UTF8PROC PkgConfig::XXHASH)
target_link_libraries(turnout_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
