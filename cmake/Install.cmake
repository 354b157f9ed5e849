# The components `program` and `library` of `cmake --install`, and the part of a wheel that is not Python.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/install)

# For the Debian package's dependencies, and for scripts/package_wheel.py.
get_property(lazy_libraries GLOBAL PROPERTY TURNOUT_LAZY_LIBRARIES)
list(REMOVE_DUPLICATES lazy_libraries)
list(JOIN lazy_libraries "\n" lines)
file(WRITE ${generated}/lazy-libraries.txt "${lines}\n")

# The libraries' headers and archives become part of the program, so their notices go with it. Boost's licence
# asks for none in a compiled program, and Debian's file of them is 2 MB.
function(turnout_install_notices destination)
  list(FILTER TURNOUT_SYSTEM_PACKAGES EXCLUDE REGEX "^libboost")
  foreach(package IN LISTS TURNOUT_SYSTEM_PACKAGES)
    install(FILES /usr/share/doc/${package}/copyright OPTIONAL
      DESTINATION ${destination} RENAME ${package}.txt COMPONENT program)
  endforeach()
endfunction()

set_target_properties(turnout PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  # The program itself, since a Python script that started it would take several times as long as it does.
  install(TARGETS turnout DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT program)
  turnout_install_notices(${SKBUILD_METADATA_DIR}/licenses)
  file(GLOB licence ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME nanobind.txt COMPONENT program)
  # nanobind's hash table has its licence only at the top of its headers.
  if(EXISTS ${nanobind_DIR}/../ext/robin_map)
    file(READ ${nanobind_DIR}/../ext/robin_map/include/tsl/robin_map.h header)
    string(REGEX REPLACE "\n#ifndef.*" "\n" licence "${header}")
    file(WRITE ${generated}/robin-map.txt "${licence}")
    install(FILES ${generated}/robin-map.txt DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT program)
  endif()
  return()
endif()

install(TARGETS turnout COMPONENT program)
turnout_install_notices(${CMAKE_INSTALL_DOCDIR}/notices)

function(turnout_install_completions shell destination name)
  set(script ${generated}/completions.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:turnout>\" completions ${shell}
    OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT program)
  install(FILES ${script} DESTINATION ${CMAKE_INSTALL_DATADIR}/${destination} RENAME ${name} COMPONENT program)
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  turnout_install_completions(bash bash-completion/completions turnout)
  turnout_install_completions(zsh zsh/site-functions _turnout)
  turnout_install_completions(fish fish/vendor_completions.d turnout.fish)
endif()

# One archive of the layers behind the public headers. Other projects' archives are installed beside it, and shared
# libraries are named by their sonames, so that linking it takes no -dev package.
add_library(turnout_library STATIC)
set_target_properties(turnout_library PROPERTIES OUTPUT_NAME turnout LINKER_LANGUAGE CXX)
set(libraries "")
set(link_options "")
foreach(layer IN LISTS TURNOUT_PUBLIC_LAYERS)
  target_sources(turnout_library PRIVATE $<TARGET_OBJECTS:turnout_${layer}>)
  get_property(linked TARGET turnout_${layer} PROPERTY TURNOUT_LIBRARIES)
  list(APPEND libraries ${linked})
  get_property(options TARGET turnout_${layer} PROPERTY INTERFACE_LINK_OPTIONS)
  list(APPEND link_options ${options})
endforeach()
list(REMOVE_DUPLICATES libraries)

set(archives "")
set(shared_libraries "")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  if(name MATCHES "\\.a$")
    file(REAL_PATH ${library} library)
    install(FILES ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR}/turnout RENAME ${name} COMPONENT library)
    list(APPEND archives ${name})
    continue()
  endif()
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers ERROR_QUIET)
  if(headers MATCHES "SONAME +([^\n]+)")
    cmake_path(REPLACE_FILENAME library ${CMAKE_MATCH_1})
  endif()
  list(APPEND shared_libraries ${library})
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/turnout)
configure_package_config_file(cmake/turnoutConfig.cmake.in ${generated}/turnoutConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${generated}/turnoutConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/turnoutConfig.cmake ${generated}/turnoutConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT library)
install(TARGETS turnout_library COMPONENT library)
install(DIRECTORY include/turnout TYPE INCLUDE COMPONENT library)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/Debian.cmake)
  # yaml-cpp is inside the program, but not inside the library.
  set(CPACK_TURNOUT_UNLINKED_LIBRARIES ${lazy_libraries} ${YAML_CPP_SHARED_LIBRARY})
  set(CPACK_PACKAGE_CONTACT "turnout <turnout@example.invalid>" CACHE STRING "The Debian package's maintainer")
  set(CPACK_COMPONENTS_ALL program library)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
