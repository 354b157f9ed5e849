# A separate project, which uses an installed turnout or, given TURNOUT_SOURCE, its source.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(TURNOUT_SOURCE)
  include(FetchContent)
  FetchContent_Declare(turnout SOURCE_DIR ${TURNOUT_SOURCE})
  FetchContent_MakeAvailable(turnout)
else()
  find_package(turnout 0.1 REQUIRED)
  find_package(turnout REQUIRED)  # as happens when two dependencies both ask
endif()

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_library(code OBJECT main.cpp)
target_link_libraries(code PUBLIC turnout::turnout)
add_executable(consumer)
target_link_libraries(consumer PRIVATE code)

add_library(plugin SHARED)
target_link_libraries(plugin PRIVATE code)
target_link_options(plugin PRIVATE LINKER:--no-undefined)
if(NOT TURNOUT_SOURCE)
  # Every object of the library must link, not just those that this code uses.
  target_link_options(plugin PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:turnout::turnout>,--no-whole-archive")
endif()
