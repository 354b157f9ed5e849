find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)

turnout_layer(http USES base)
target_include_directories(turnout_http SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
# GCC warns that ThreadSanitizer does not follow Asio's fences. What threads share here is under a mutex.
if(TURNOUT_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(turnout_http PRIVATE -Wno-tsan)
endif()
