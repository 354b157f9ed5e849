# CPack reads this when it runs.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "prompt router that reads a frozen language model")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "turnout decides to which agent, model, tool or intent a prompt should go.
This package has the program, and the C++ library with its CMake package.")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)

# dpkg-shlibdeps finds the libraries that the program links, but not those that it loads when needed.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(packages ca-certificates)
foreach(library IN LISTS CPACK_TURNOUT_UNLINKED_LIBRARIES)
  file(REAL_PATH ${library} library)
  # dpkg knows some files of /usr/lib as being in /lib.
  string(REGEX REPLACE "^/usr/" "*/" pattern ${library})
  execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner ERROR_QUIET)
  if(NOT owner MATCHES "^([^:]+):")
    message(FATAL_ERROR "${library} is in no Debian package; build with Debian's libraries")
  endif()
  list(APPEND packages ${CMAKE_MATCH_1})
endforeach()
list(JOIN packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
