# Finds llama.cpp for TURNOUT_LLAMA. Name it with llama_ROOT and not CMAKE_PREFIX_PATH, or a conda
# environment's copies of our other libraries are found too.
find_package(llama CONFIG QUIET)
if(NOT llama_FOUND)
  message(FATAL_ERROR "TURNOUT_LLAMA needs llama.cpp's headers, libraries and CMake files. Install it, and name "
                      "its prefix with -Dllama_ROOT=DIR; docs/prefill.md shows how.")
endif()
