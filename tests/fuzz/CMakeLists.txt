# scripts/fuzz builds these with clang. In other builds they are only there for the linter.
add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
target_compile_definitions(fuzz_entry PUBLIC TURNOUT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(fuzz_entry PUBLIC turnout_base)

add_custom_target(fuzzers)
foreach(name IN ITEMS data workbook requests tokenizer model router_file gateway)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(fuzz_${name} PRIVATE ..)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_entry turnout_training)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_link_libraries(fuzz_workbook PRIVATE turnout::zip)

if(TARGET turnout_server)
  target_link_libraries(fuzz_gateway PRIVATE turnout_server)
else()
  # The readers alone compile in a fraction of the server's time.
  set(readers gateway/chat_request.cpp gateway/openai.cpp gateway/reply_reader.cpp gateway/request_parts.cpp
    http/message.cpp screen/decoding.cpp screen/pieces.cpp)
  list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/src/serving/)
  target_sources(fuzz_gateway PRIVATE ${readers})
  target_include_directories(fuzz_gateway PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzz_gateway PRIVATE simdjson::simdjson PkgConfig::UTF8PROC)
endif()
