# scripts/fuzz builds these with clang. In other builds they are only there for the linter.
add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
target_compile_definitions(fuzz_entry PUBLIC TURNOUT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(fuzz_entry PUBLIC turnout_base)

foreach(name IN ITEMS data workbook requests tokenizer model router_file gateway)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(fuzz_${name} PRIVATE ..)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_entry turnout_training)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(fuzz_workbook PRIVATE turnout::zip)
target_link_libraries(fuzz_gateway PRIVATE turnout_gateway)
