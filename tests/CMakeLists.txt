find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/support.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PRIVATE TURNOUT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(test_support PUBLIC turnout_base GTest::gmock GTest::gtest rapidcheck)

# turnout_test(LAYER [SOURCES file...] [LINKS library...]) makes the program LAYER_test, by default from
# all the *_test.cpp files of the current folder.
function(turnout_test layer)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LINKS")
  if(NOT test_SOURCES)
    file(GLOB test_SOURCES CONFIGURE_DEPENDS *_test.cpp)
  endif()
  if(NOT test_SOURCES)
    return()
  endif()
  add_executable(${layer}_test ${test_SOURCES})
  # Optimising test code takes longer than running it.
  target_compile_options(${layer}_test PRIVATE -O0)
  target_link_libraries(${layer}_test PRIVATE turnout_${layer} test_support ${test_LINKS})
  gtest_discover_tests(${layer}_test TEST_PREFIX ${layer}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
endfunction()

foreach(layer IN LISTS TURNOUT_LAYERS)
  add_subdirectory(${layer})
endforeach()
add_subdirectory(fuzz)
