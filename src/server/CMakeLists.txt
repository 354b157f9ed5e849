include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp api/*.cpp console/*.cpp gateway/*.cpp)
turnout_layer(server SOURCES ${sources}
  USES base net features examples llm router screen store live http
  LINKS turnout::yaml simdjson::simdjson)
target_compile_definitions(turnout_server PRIVATE TURNOUT_VERSION="${PROJECT_VERSION}")

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  api/*.json console/*.html console/*.js console/*.css console/*.svg)
turnout_embed(turnout_server ${files})
