cmake_minimum_required(VERSION 3.22)
project(turnout VERSION 0.1.0 LANGUAGES CXX)

option(TURNOUT_SERVER "Build `turnout serve`, which takes Boost and SQLite" ON)
option(TURNOUT_TESTS "Build the tests" OFF)
option(TURNOUT_BENCH "Build the benchmark drivers" OFF)
option(TURNOUT_WERROR "Treat compiler warnings as errors" OFF)
set(TURNOUT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# In the order of docs/architecture.md: each may use only those before it.
set(TURNOUT_LAYERS base kernels net tokenizer hub features engine examples llm heads policy router analysis cli)
if(TURNOUT_SERVER)
  list(INSERT TURNOUT_LAYERS -1 store live http server)
endif()
foreach(layer IN LISTS TURNOUT_LAYERS)
  add_subdirectory(src/${layer})
endforeach()

# What other projects link: the public headers, and none of the layers' own.
add_library(turnout_api INTERFACE)
target_include_directories(turnout_api INTERFACE include)
target_compile_features(turnout_api INTERFACE cxx_std_20)
target_link_libraries(turnout_api INTERFACE $<LINK_ONLY:turnout_analysis>)
add_library(turnout::turnout ALIAS turnout_api)

if(TURNOUT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TURNOUT_BENCH)
  add_subdirectory(bench)
endif()
