turnout_layer(base FOLDERS . LINKS OpenSSL::Crypto PkgConfig::UTF8PROC PkgConfig::XXHASH ${CMAKE_DL_LIBS})
target_link_libraries(turnout_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
if(TURNOUT_XXHASH_DISPATCHES)
  set_property(SOURCE hash.cpp APPEND PROPERTY COMPILE_DEFINITIONS TURNOUT_XXHASH_DISPATCHES)
endif()

turnout_layer(net USES base)
turnout_loads_lazily(net net/libcurl.cpp CURL::libcurl)
