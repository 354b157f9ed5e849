find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)

turnout_layer(http USES base)
target_include_directories(turnout_http SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
