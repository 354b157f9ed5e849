# bench/run gives this to llama-cpp-python's build. The libraries of its tools take minutes and go unused.
set(LLAVA_BUILD OFF)
set(LLAMA_BUILD_COMMON OFF)
