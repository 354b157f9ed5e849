// Slow to compile: include this from source files, and <nlohmann/json_fwd.hpp> from headers.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace turnout::inline base {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

inline constexpr int kMaxJsonDepth = 64;

// Throws an Error that starts with `where` and gives the position of the fault.
Json parse_json(std::string_view text, std::string_view where);

// Compact, with invalid UTF-8 replaced by U+FFFD.
std::string dump_json(const Json& value);
std::string dump_json(const OrderedJson& value);

// The library's message without its "[json.exception...]" tag.
std::string describe(const Json::exception& error);

}  // namespace turnout::inline base
