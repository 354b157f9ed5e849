turnout_layer(base FOLDERS . LINKS PkgConfig::UTF8PROC PkgConfig::XXHASH ${CMAKE_DL_LIBS})
target_link_libraries(turnout_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
turnout_loads_lazily(base hash.cpp OpenSSL::Crypto)
if(TURNOUT_XXHASH_DISPATCHES)
  set_property(SOURCE hash.cpp APPEND PROPERTY COMPILE_DEFINITIONS TURNOUT_XXHASH_DISPATCHES)
endif()

turnout_layer(net USES base)
turnout_loads_lazily(net net/libcurl.cpp CURL::libcurl)
