// Apart from base/json.h, which is slow to compile.
#pragma once

#include <string>
#include <string_view>

namespace turnout::inline base {

// Quoted and on one line, with invalid UTF-8 replaced by U+FFFD.
std::string json_string(std::string_view text);

}  // namespace turnout::inline base
