find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(simdjson REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(CURL REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_package(EXPAT REQUIRED)
find_package(ZLIB REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
find_path(LBFGSPP_INCLUDE_DIR LBFGS.h REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# Static in a program, since each shared library adds to the start of every process. Debian's archive cannot go
# into a shared library.
find_path(YAML_CPP_INCLUDE_DIR yaml-cpp/parser.h REQUIRED)
find_library(YAML_CPP_LIBRARY NAMES libyaml-cpp.a yaml-cpp REQUIRED)
find_library(YAML_CPP_SHARED_LIBRARY yaml-cpp REQUIRED)
add_library(turnout::yaml INTERFACE IMPORTED)
target_include_directories(turnout::yaml INTERFACE ${YAML_CPP_INCLUDE_DIR})
target_link_libraries(turnout::yaml INTERFACE
  $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,${YAML_CPP_LIBRARY},${YAML_CPP_SHARED_LIBRARY}>)

# libzip's own CMake package fails without its programs.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
add_library(turnout::zip UNKNOWN IMPORTED)
set_target_properties(turnout::zip PROPERTIES
  IMPORTED_LOCATION ${LIBZIP_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${LIBZIP_INCLUDE_DIR})

# Some builds of xxHash can choose wider vectors at run time.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::XXHASH)
check_cxx_symbol_exists(XXH3_64bits_withSeed_dispatch xxh_x86dispatch.h TURNOUT_XXHASH_DISPATCHES)
unset(CMAKE_REQUIRED_LIBRARIES)

# turnout_loads_lazily(LAYER SOURCE LIBRARY): the layer gets the headers of the imported target LIBRARY without
# linking it, and SOURCE gets its folder as TURNOUT_LIBRARY_FOLDER, for a LazyLibrary. The wheel then bundles
# it, and the Debian package depends on it.
function(turnout_loads_lazily layer source library)
  get_target_property(headers ${library} INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(turnout_${layer} SYSTEM PRIVATE ${headers})
  set_property(SOURCE ${source} APPEND PROPERTY
    COMPILE_DEFINITIONS TURNOUT_LIBRARY_FOLDER="$<TARGET_FILE_DIR:${library}>")
  get_target_property(file ${library} LOCATION)
  set_property(GLOBAL APPEND PROPERTY TURNOUT_LAZY_LIBRARIES ${file})
endfunction()
