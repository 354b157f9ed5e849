# turnout_embed(TARGET PATTERN...) puts files into the program. For each it makes a header,
# again whenever the file changes, that defines a std::string_view named after the file:
#
#   #include "embedded/app.js.h"  // turnout::embedded::kAppJs, from console/app.js
#   #include "embedded/openapi.json.h"  // turnout::embedded::kOpenapiJson
#
# This file is also the script that writes one header.
if(CMAKE_SCRIPT_MODE_FILE)
  get_filename_component(file_name ${INPUT} NAME)
  string(REGEX MATCHALL "[A-Za-z0-9]+" words ${file_name})
  set(name k)
  foreach(word IN LISTS words)
    string(SUBSTRING ${word} 0 1 first)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${first} first)
    string(APPEND name ${first}${rest})
  endforeach()
  file(SIZE ${INPUT} size)
  file(READ ${INPUT} bytes HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
  file(WRITE ${OUTPUT} "#pragma once\n#include <string_view>\nnamespace turnout::embedded {\n"
    "inline constexpr std::string_view ${name}{\"${bytes}\", ${size}};  // NOLINT\n}\n")
  return()
endif()

function(turnout_embed target)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  foreach(file IN LISTS files)
    set(input ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    set(header ${CMAKE_CURRENT_BINARY_DIR}/embedded/${file}.h)
    set(write ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${header} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    # clang-tidy needs the header in a folder that is configured and not yet built.
    if(NOT EXISTS ${header})
      execute_process(COMMAND ${write} COMMAND_ERROR_IS_FATAL ANY)
    endif()
    add_custom_command(OUTPUT ${header} COMMAND ${write} DEPENDS ${input} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM)
    target_sources(${target} PRIVATE ${header})
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
