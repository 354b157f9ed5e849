# The programs that the Python benchmarks drive. See README.md.
add_executable(tokenize tokenize.cpp)
target_link_libraries(tokenize PRIVATE turnout_tokenizer)

foreach(driver IN ITEMS agreement latency)
  add_executable(${driver} ${driver}.cpp)
  target_link_libraries(${driver} PRIVATE turnout::turnout fmt::fmt)
endforeach()
