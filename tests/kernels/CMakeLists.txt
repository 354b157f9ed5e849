turnout_test(kernels SOURCES kernels_test.cpp)

# The VNNI kernels again, on SIMDe, so that they are tested on processors that lack the instructions.
add_library(emulated_kernels OBJECT ${PROJECT_SOURCE_DIR}/src/kernels/avx2.cpp
            ${PROJECT_SOURCE_DIR}/src/kernels/avx_vnni.cpp ${PROJECT_SOURCE_DIR}/src/kernels/avx512_vnni.cpp)
target_compile_definitions(emulated_kernels PRIVATE TURNOUT_EMULATE_X86 avx2=emulated_avx2
                           avx_vnni=emulated_avx_vnni avx512_vnni=emulated_avx512_vnni)
# Wide vectors without wide registers take minutes to optimise or instrument.
target_compile_options(emulated_kernels PRIVATE -O0 -g0 -fno-sanitize=all -Wno-psabi)
set_target_properties(emulated_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(emulated_kernels PRIVATE turnout_kernels)
target_link_libraries(kernels_test PRIVATE emulated_kernels)
