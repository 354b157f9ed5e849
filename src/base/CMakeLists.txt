turnout_layer(base
  SOURCES cache_dir.cpp cpu_count.cpp file.cpp hash.cpp json.cpp safetensors.cpp tensor.cpp thread_pool.cpp utf8.cpp
  LINKS OpenSSL::Crypto PkgConfig::UTF8PROC PkgConfig::XXHASH)
target_link_libraries(turnout_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
