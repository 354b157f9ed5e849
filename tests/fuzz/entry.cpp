#include "fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  turnout::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
