turnout_layer(data FOLDERS . USES base LINKS PkgConfig::UTF8PROC turnout::yaml)
turnout_loads_lazily(data zip_archive.cpp turnout::zip)
turnout_loads_lazily(data xml.cpp EXPAT::EXPAT)
set_property(SOURCE zip_archive.cpp APPEND PROPERTY COMPILE_DEFINITIONS TURNOUT_LIBZIP_ABI=${TURNOUT_LIBZIP_ABI})
