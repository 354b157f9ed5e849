include(${PROJECT_SOURCE_DIR}/cmake/Llama.cmake)
turnout_test(backends LINKS turnout_router llama)
target_compile_options(backends_test PRIVATE -Wno-deprecated-declarations)

add_executable(llama_cascade ${PROJECT_SOURCE_DIR}/examples/cpp/llama_cascade.cpp)
target_link_libraries(llama_cascade PRIVATE turnout::turnout llama)
target_compile_options(llama_cascade PRIVATE -Wno-deprecated-declarations)
