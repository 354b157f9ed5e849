include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
find_path(CLD2_INCLUDE_DIR cld2/public/compact_lang_det.h REQUIRED)
find_library(CLD2_LIBRARY cld2 REQUIRED)

turnout_layer(screen
  USES base kernels tokenizer features heads policy router
  LINKS PkgConfig::RE2 PkgConfig::UTF8PROC ${CLD2_LIBRARY})
target_include_directories(turnout_screen SYSTEM PRIVATE ${CLD2_INCLUDE_DIR})

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} background/*.txt)
turnout_embed(turnout_screen ${files})
