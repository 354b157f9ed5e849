find_path(SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)
# Static where possible: every command would pay for loading a shared library.
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_package(PostgreSQL REQUIRED)

turnout_layer(store USES base LINKS ${SQLITE_LIBRARY} PkgConfig::UTF8PROC ${CMAKE_DL_LIBS})
target_include_directories(turnout_store SYSTEM PRIVATE ${SQLITE_INCLUDE_DIR})
turnout_loads_lazily(store postgres.cpp PostgreSQL::PostgreSQL)
