turnout_layer(kernels SOURCES attention.cpp dispatch.cpp packing.cpp plain.cpp USES base)
if(NOT TURNOUT_SANITIZE)
  target_compile_options(turnout_kernels PRIVATE -O3)
endif()
target_compile_options(turnout_kernels PRIVATE -fno-math-errno)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(turnout_kernels PRIVATE avx2.cpp avx_vnni.cpp avx512_vnni.cpp)
  set_source_files_properties(avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(avx_vnni.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mavxvnni")
  set_source_files_properties(avx512_vnni.cpp PROPERTIES
    COMPILE_OPTIONS "-mfma;-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mavx512vnni")
endif()
