// The list of methods. A new one is a file of its own and a row in methods.cpp.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "heads/fitter.h"

namespace turnout {

struct Method {
  std::string_view name;
  std::string_view default_model;
  std::vector<std::string_view> settings;
  std::unique_ptr<Fitter> (*make_fitter)(const FitContext&);
  // A paper's method reads and learns exactly the examples' text. Ours tidies it, reads both ends of a long
  // one, and also learns from the routes' names.
  bool from_paper = true;
};

// Throws a UsageError for an unknown method, or a setting that it does not have.
const Method& find_method(std::string_view name, const Settings& settings);

std::shared_ptr<const Head> load_head(const SavedHead& saved);

}  // namespace turnout
