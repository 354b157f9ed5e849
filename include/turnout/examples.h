#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "turnout/request.h"

namespace turnout {

// A request and the route that should get it.
struct Example {
  Request request;
  std::optional<std::string> route;  // none: the request belongs to no route
  std::string file{};                // where it was read, for messages; may be empty
  std::size_t line = 0;              // from 1
  // The row's other strings, numbers and booleans, as text of at most 256 bytes, sorted by name.
  std::vector<std::pair<std::string, std::string>> fields{};
};

// What is known of a route besides its examples.
struct RouteDetails {
  std::string name;
  std::string description{};               // counts as an example
  std::optional<double> min_confidence{};  // below this it is ambiguous; such a route never leaves early
  std::vector<std::string> tools{};        // each a name, or "name: description"
};

struct Dataset {
  std::vector<Example> examples;
  std::vector<RouteDetails> routes;  // those that a row describes, each once, sorted
};

// Reads labelled JSON Lines files, in order. Throws an Error that names the file and line of the first bad
// row.
Dataset read_dataset(const std::vector<std::filesystem::path>& files);

// The same, without the rows that describe routes. Throws if that leaves nothing.
std::vector<Example> read_examples(const std::vector<std::filesystem::path>& files);

}  // namespace turnout
