#pragma once

#include <set>
#include <string>
#include <string_view>

namespace turnout::inference {

// The files that model.safetensors.index.json names, each checked to be a plain file name. Errors start with
// `where`; the caller adds the remedy.
std::set<std::string> shard_names(std::string_view index_json, std::string_view where);

}  // namespace turnout::inference
