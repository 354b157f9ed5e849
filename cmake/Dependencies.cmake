find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(simdjson REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(CURL REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_path(LBFGSPP_INCLUDE_DIR LBFGS.h REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# Some builds of xxHash can choose wider vectors at run time.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::XXHASH)
check_cxx_symbol_exists(XXH3_64bits_withSeed_dispatch xxh_x86dispatch.h TURNOUT_XXHASH_DISPATCHES)
unset(CMAKE_REQUIRED_LIBRARIES)

# turnout_loads_lazily(LAYER SOURCE LIBRARY): the layer gets the headers of the imported target LIBRARY without
# linking it, and SOURCE gets its folder as TURNOUT_LIBRARY_FOLDER, for a LazyLibrary.
function(turnout_loads_lazily layer source library)
  get_target_property(headers ${library} INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(turnout_${layer} SYSTEM PRIVATE ${headers})
  set_property(SOURCE ${source} APPEND PROPERTY
    COMPILE_DEFINITIONS TURNOUT_LIBRARY_FOLDER="$<TARGET_FILE_DIR:${library}>")
endfunction()
