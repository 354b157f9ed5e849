# The programs that the Python benchmarks drive. See README.md.
add_executable(tokenize tokenize.cpp)
target_link_libraries(tokenize PRIVATE turnout_tokenizer)

foreach(driver IN ITEMS agreement closed_loop speed_route)
  add_executable(${driver} ${driver}.cpp)
  target_link_libraries(${driver} PRIVATE turnout::turnout fmt::fmt)
endforeach()

add_executable(speed_engine speed_engine.cpp speed_limit.cpp)
target_link_libraries(speed_engine PRIVATE turnout_router)
