# The package `turnout`. The build leaves it importable with PYTHONPATH=BUILD/python.
# From Python 3.12 on, a wheel's module uses the stable ABI, for which scikit-build-core names the component.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG QUIET HINTS ${nanobind_folder})
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "TURNOUT_PYTHON takes nanobind 3, which ${Python_EXECUTABLE} lacks; "
    "pip install it, or name another interpreter with -DPython_EXECUTABLE")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/turnout)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS PROTECT_STACK NB_DOMAIN turnout ${sources})
target_link_libraries(_core PRIVATE turnout_analysis)
# Debian's libyaml-cpp.a cannot go into a shared object. Nothing is taken from it if the shared library comes first.
find_library(YAML_CPP_SHARED_LIBRARY yaml-cpp REQUIRED)
target_link_options(_core PRIVATE
  $<$<PLATFORM_ID:Linux>:LINKER:--push-state,--no-as-needed,${YAML_CPP_SHARED_LIBRARY},--pop-state>)
# Another module in the process may have its own copy of a library that is linked statically here.
target_link_options(_core PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
set_property(SOURCE src/module.cpp PROPERTY COMPILE_DEFINITIONS TURNOUT_VERSION="${PROJECT_VERSION}")

# nanobind's own sources are not held to our warnings, or linted.
get_target_property(libraries _core LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "^nanobind")
target_compile_options(${libraries} PRIVATE -w)
set_target_properties(${libraries} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Links, so that an edit needs no build.
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/turnout turnout/*)
list(REMOVE_ITEM files __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/turnout/${file} ${package}/${file} SYMBOLIC)
endforeach()

install(TARGETS _core LIBRARY DESTINATION turnout COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY turnout DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)
