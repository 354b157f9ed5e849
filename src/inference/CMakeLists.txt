set(x86 kernels/avx2.cpp kernels/avx_vnni.cpp kernels/avx512_vnni.cpp)
turnout_layer(kernels WITHOUT ${x86} kernels/neon.cpp USES base)
# Each instruction set compiles the same loops under its own flags.
set_target_properties(turnout_kernels PROPERTIES UNITY_BUILD OFF)
target_compile_options(turnout_kernels PRIVATE -O3 -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(turnout_kernels PRIVATE ${x86})
  set_source_files_properties(kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(kernels/avx_vnni.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mavxvnni")
  set_source_files_properties(kernels/avx512_vnni.cpp PROPERTIES
    COMPILE_OPTIONS "-mfma;-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mavx512vnni")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(turnout_kernels PRIVATE kernels/neon.cpp)
  set_source_files_properties(kernels/neon.cpp PROPERTIES COMPILE_OPTIONS "-march=armv8.2-a+dotprod")
endif()

turnout_layer(tokenizer USES base LINKS PkgConfig::PCRE2 PkgConfig::UTF8PROC simdjson::simdjson)
turnout_layer(hub USES net)
turnout_layer(backbone USES kernels tokenizer)
turnout_layer(engine USES hub backbone)

if(TURNOUT_LLAMA)
  turnout_layer(llama USES hub backbone LINKS llama)
  # Later builds deprecate llama_decode(), and earlier ones lack what replaces it.
  target_compile_options(turnout_llama PRIVATE -Wno-deprecated-declarations)
  # Its loops over every activation are not vectorised at -O2.
  set_source_files_properties(llama/tap_reader.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # A prebuilt llama.cpp may need a newer libstdc++ than the compiler's, and then brings its own.
    target_link_options(turnout_llama INTERFACE LINKER:--allow-shlib-undefined)
  endif()
endif()

turnout_layer(model USES engine)
# Only this file knows of llama.cpp, so that builds with and without it share a compiler cache.
set_source_files_properties(model/open_model.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TURNOUT_LLAMA)
  target_link_libraries(turnout_model INTERFACE $<LINK_ONLY:turnout_llama>)
  set_source_files_properties(model/open_model.cpp PROPERTIES
    COMPILE_DEFINITIONS TURNOUT_LLAMA INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/layers/llama)
endif()
