cmake_minimum_required(VERSION 3.22)
project(turnout VERSION 0.1.0 LANGUAGES CXX)

option(TURNOUT_TESTS "Build the tests" OFF)
option(TURNOUT_BENCH "Build the benchmark drivers" OFF)
option(TURNOUT_WERROR "Treat compiler warnings as errors" OFF)
set(TURNOUT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# In the order of docs/architecture.md: each may use only those before it.
set(TURNOUT_LAYERS base kernels net tokenizer hub features engine examples heads policy router cli)
foreach(layer IN LISTS TURNOUT_LAYERS)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

if(TURNOUT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TURNOUT_BENCH)
  add_subdirectory(bench)
endif()
