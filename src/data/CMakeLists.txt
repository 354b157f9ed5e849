turnout_layer(syntax USES base LINKS EXPAT::EXPAT ICU::i18n ICU::uc PkgConfig::UTF8PROC turnout::yaml turnout::zip
              ZLIB::ZLIB)
turnout_layer(tables USES syntax LINKS PkgConfig::UTF8PROC)
turnout_layer(importers USES tables)
turnout_layer(logs USES importers)

add_library(turnout_data INTERFACE)
target_link_libraries(turnout_data INTERFACE turnout_logs)
