include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp api/*.cpp console/*.cpp)
turnout_layer(server SOURCES ${sources}
  USES base examples router store live http)
target_compile_definitions(turnout_server PRIVATE TURNOUT_VERSION="${PROJECT_VERSION}")

if(TARGET turnout::yaml)
  target_link_libraries(turnout_server PRIVATE turnout::yaml)
else()
  find_library(YAML_CPP_LIBRARY NAMES libyaml-cpp.a yaml-cpp REQUIRED)
  target_link_libraries(turnout_server PRIVATE ${YAML_CPP_LIBRARY})
endif()

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  api/*.json console/*.html console/*.js console/*.css console/*.svg)
turnout_embed(turnout_server ${files})
