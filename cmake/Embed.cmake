# turnout_embed(LAYER PATTERN...) puts files into the program. It makes one header, again whenever a file changes:
#
#   #include "embedded/console.h"
#   turnout::embedded::console::kMainJs  // the bytes of console/main.js, as a std::string_view
#   turnout::embedded::console::kFiles   // the name and the bytes of each file
#
# This file is also the script that writes the header.
if(CMAKE_SCRIPT_MODE_FILE)
  set(text "#pragma once\n#include <array>\n#include <string_view>\n#include <utility>\n")
  string(APPEND text "// NOLINTBEGIN\nnamespace turnout::embedded::${LAYER} {\n")
  set(table "")
  string(REPLACE "|" ";" inputs "${INPUTS}")
  foreach(input IN LISTS inputs)
    get_filename_component(file_name ${input} NAME)
    string(REGEX MATCHALL "[A-Za-z0-9]+" words ${file_name})
    set(name k)
    foreach(word IN LISTS words)
      string(SUBSTRING ${word} 0 1 first)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${first} first)
      string(APPEND name ${first}${rest})
    endforeach()
    file(SIZE ${input} size)
    file(READ ${input} bytes HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
    string(APPEND text "inline constexpr std::string_view ${name}{\"${bytes}\", ${size}};\n")
    string(APPEND table "std::pair{std::string_view(\"${file_name}\"), ${name}},")
  endforeach()
  file(WRITE ${OUTPUT} "${text}inline constexpr std::array kFiles{${table}};\n}\n// NOLINTEND\n")
  return()
endif()

function(turnout_embed layer)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  list(JOIN files "|" inputs)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/embedded/${layer}.h)
  set(write ${CMAKE_COMMAND} -DLAYER=${layer} -DINPUTS=${inputs} -DOUTPUT=${header} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  # clang-tidy needs the header in a folder that is configured and not yet built.
  if(NOT EXISTS ${header})
    execute_process(COMMAND ${write} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  add_custom_command(OUTPUT ${header} COMMAND ${write} DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM)
  target_sources(turnout_${layer} PRIVATE ${header})
  target_include_directories(turnout_${layer} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
