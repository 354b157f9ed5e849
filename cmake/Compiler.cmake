set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# The kernels ask for -O3 themselves; elsewhere it only costs build time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Most of a file's compile time goes into the headers and templates that its neighbours use too, so each library
# is compiled as one unit. Private names must then differ among a library's files.
option(TURNOUT_UNITY "Compile each library as one unit" ON)
set(CMAKE_UNITY_BUILD ${TURNOUT_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(TURNOUT_UNITY)
  # GCC takes an included .cpp file for a header, whose types may not have members of an unnamed namespace.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

# Without contraction, a float expression rounds the same way whichever instruction set it is built for.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
if(TURNOUT_WERROR)
  add_compile_options(-Werror)
endif()
