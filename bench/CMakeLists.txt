# The programs that the Python benchmarks drive. See README.md.
add_executable(tokenize tokenize.cpp)
target_link_libraries(tokenize PRIVATE turnout_tokenizer)

foreach(driver IN ITEMS agreement closed_loop speed_route)
  add_executable(${driver} ${driver}.cpp)
  target_link_libraries(${driver} PRIVATE turnout::turnout fmt::fmt)
endforeach()

if(TURNOUT_LLAMA)
  add_executable(llama_hook llama_hook.cpp)
  target_link_libraries(llama_hook PRIVATE turnout::turnout fmt::fmt llama)
  target_compile_options(llama_hook PRIVATE -Wno-deprecated-declarations)
endif()

add_executable(speed_engine speed_engine.cpp speed_limit.cpp)
target_link_libraries(speed_engine PRIVATE turnout_training)

add_executable(outcomes_trial outcomes_trial.cpp)
target_link_libraries(outcomes_trial PRIVATE turnout_eval)
