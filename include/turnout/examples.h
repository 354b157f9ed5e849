#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "turnout/request.h"

namespace turnout {

// A request and the route that should get it.
struct Example {
  Request request;
  std::optional<std::string> route;  // none: the request belongs to no route
  std::string file{};                // where it was read, for messages; may be empty
  std::size_t line = 0;              // from 1
};

// Reads labelled JSON Lines files, in order. Throws an Error that names the file and line of the first bad
// row.
std::vector<Example> read_examples(const std::vector<std::filesystem::path>& files);

}  // namespace turnout
