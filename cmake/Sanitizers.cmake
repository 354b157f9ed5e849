# A build with TURNOUT_SANITIZE is compiled only to run the tests once, so it should take the least time in all.
if(TURNOUT_SANITIZE)
  add_compile_options(-fsanitize=${TURNOUT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TURNOUT_SANITIZE})
  # A precompiled header serves only files that have the same flags. Programs, and users of RE2, would differ in these.
  add_compile_options(-fPIC -pthread)
endif()

# turnout_precompile(NAME HEADER_FILE LIBRARY...) makes a header that other targets can reuse.
function(turnout_precompile name header)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/${header})
  # ccache could not tell that the header is the same as before if it held a time.
  target_compile_options(${name} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endfunction()

# Call it once all targets exist. The numeric libraries, where the tests spend their time, are optimised.
# The rest is not, and shares precompiled headers if the compiler is clang. GCC gains nothing from those.
function(turnout_tune_sanitized_build)
  set(numeric kernels backbone engine linalg heads policy)
  foreach(layer IN LISTS numeric)
    target_compile_options(turnout_${layer} PRIVATE -O1)
  endforeach()
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR NOT TURNOUT_UNITY OR NOT TURNOUT_TESTS)
    return()
  endif()

  turnout_precompile(library_headers library_headers.h fmt::fmt nlohmann_json::nlohmann_json)
  get_property(layers GLOBAL PROPERTY TURNOUT_LAYERS)
  list(REMOVE_ITEM layers ${numeric})
  foreach(layer IN LISTS layers)
    target_precompile_headers(turnout_${layer} REUSE_FROM library_headers)
  endforeach()

  turnout_precompile(test_headers test_headers.h test_support)
  get_property(programs GLOBAL PROPERTY TURNOUT_TEST_PROGRAMS)
  foreach(program IN LISTS programs)
    target_precompile_headers(${program} REUSE_FROM test_headers)
  endforeach()
endfunction()
