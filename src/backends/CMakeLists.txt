include(${PROJECT_SOURCE_DIR}/cmake/Llama.cmake)
file(GLOB sources CONFIGURE_DEPENDS llama/*.cpp)
turnout_layer(backends SOURCES ${sources} USES base hub features LINKS llama)
# Later builds deprecate llama_decode(), and earlier ones lack what replaces it.
target_compile_options(turnout_backends PRIVATE -Wno-deprecated-declarations)
# Its loops over every activation are not vectorised at -O2.
set_source_files_properties(llama/tap_reader.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # A prebuilt llama.cpp may need a newer libstdc++ than the compiler's, and then brings its own.
  target_link_options(turnout_backends INTERFACE LINKER:--allow-shlib-undefined)
endif()
