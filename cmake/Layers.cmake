# turnout_layer(NAME [SOURCES file...] [USES layer...] [LINKS private-library...])
#
# Makes the library turnout_NAME from the current folder, by default from all its .cpp files.
# src/ is on nobody's include path: each layer exports a folder that holds a link to itself alone,
# so including a header of a layer not named in USES fails to compile.
function(turnout_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;LINKS")
  set(exported ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${exported})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${exported}/${name} SYMBOLIC)

  if(NOT layer_SOURCES)
    file(GLOB layer_SOURCES CONFIGURE_DEPENDS *.cpp)
    list(FILTER layer_SOURCES EXCLUDE REGEX "/main\\.cpp$")
  endif()
  add_library(turnout_${name} STATIC ${layer_SOURCES})
  target_include_directories(turnout_${name} PUBLIC ${exported} ${PROJECT_SOURCE_DIR}/include)
  target_compile_features(turnout_${name} PUBLIC cxx_std_20)
  target_link_libraries(turnout_${name} PRIVATE ${layer_LINKS})
  foreach(used IN LISTS layer_USES)
    if(NOT TARGET turnout_${used})
      message(FATAL_ERROR "The layer '${name}' may not use '${used}', which does not come before it")
    endif()
    target_link_libraries(turnout_${name} PUBLIC turnout_${used})
  endforeach()
endfunction()
