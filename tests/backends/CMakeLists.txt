include(${PROJECT_SOURCE_DIR}/cmake/Llama.cmake)
turnout_test(backends LINKS turnout_router llama)
target_compile_options(backends_test PRIVATE -Wno-deprecated-declarations)
