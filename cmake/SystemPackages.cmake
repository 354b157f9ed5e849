# Sets TURNOUT_SYSTEM_PACKAGES to the Debian names of the libraries that this build takes, and names all the missing
# ones at once. They are listed in scripts/common.sh, as PACKAGE=HEADER.
function(turnout_check_system_packages)
  file(READ ${PROJECT_SOURCE_DIR}/scripts/common.sh script)
  set(groups build)
  if(TURNOUT_SERVER)
    string(APPEND groups "|server")
  endif()
  string(REGEX MATCHALL "\n(${groups})_packages=\\([^)]*" lists "${script}")
  string(REGEX MATCHALL "[^ \n;]+-dev=[^ \n;]+" entries "${lists}")

  set(packages "")
  set(missing "")
  find_package(PkgConfig QUIET)
  if(NOT PKG_CONFIG_FOUND)
    string(APPEND missing " pkgconf")
  endif()
  foreach(entry IN LISTS entries)
    string(REGEX MATCH "(.*)=(.*)" entry ${entry})
    list(APPEND packages ${CMAKE_MATCH_1})
    unset(header_folder)
    find_path(header_folder ${CMAKE_MATCH_2} NO_CACHE)
    if(NOT header_folder)
      string(APPEND missing " ${CMAKE_MATCH_1}")
    endif()
  endforeach()
  set(TURNOUT_SYSTEM_PACKAGES ${packages} PARENT_SCOPE)

  if(missing)
    # Whoever runs CMake may have named a library's place in another way. pip's user needs this to be the last word.
    set(level WARNING)
    if(SKBUILD)
      set(level FATAL_ERROR)
    endif()
    message(${level} "turnout is built with libraries that were not found. On Debian 12:\n"
      "  sudo apt-get install${missing}\n"
      "Elsewhere, install the same libraries with their headers, or name their prefix in CMAKE_PREFIX_PATH.")
  endif()
endfunction()

turnout_check_system_packages()
