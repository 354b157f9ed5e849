find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
turnout_layer(http USES base LINKS ZLIB::ZLIB PkgConfig::ZSTD)
target_link_libraries(turnout_http PUBLIC PkgConfig::PROMETHEUS)
target_include_directories(turnout_http SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
# GCC warns that ThreadSanitizer does not follow Asio's fences. What threads share here is under a mutex.
if(TURNOUT_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(turnout_http PRIVATE -Wno-tsan)
endif()

find_path(SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)
# Static where possible: every command would pay for loading a shared library.
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_package(PostgreSQL REQUIRED)
turnout_layer(store FOLDERS store store/sqlite store/postgres
  USES base LINKS ${SQLITE_LIBRARY} PkgConfig::UTF8PROC ${CMAKE_DL_LIBS})
target_include_directories(turnout_store SYSTEM PRIVATE ${SQLITE_INCLUDE_DIR})
turnout_loads_lazily(store store/postgres/postgres.cpp PostgreSQL::PostgreSQL)

turnout_layer(live FOLDERS live live/replay USES training store)

pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
turnout_layer(screen USES language router LINKS PkgConfig::RE2 PkgConfig::UTF8PROC)
turnout_embed(screen screen/background/*.txt)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
turnout_layer(tracing USES net)
target_include_directories(turnout_tracing SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

turnout_layer(api USES tables http live tracing)
turnout_embed(api api/*.json)
set_source_files_properties(tracing/otlp.cpp api/classifiers.cpp
  PROPERTIES COMPILE_DEFINITIONS TURNOUT_VERSION="${PROJECT_VERSION}")

turnout_layer(gateway FOLDERS gateway gateway/protocols gateway/restrictions gateway/spend gateway/upstream
  USES api screen LINKS simdjson::simdjson PkgConfig::RE2)

turnout_layer(console USES api)
turnout_embed(console console/*.html console/*.js console/*.css console/*.svg)

turnout_layer(server USES syntax gateway console)
