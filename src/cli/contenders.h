// From the flags of `compare` to its contenders.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "turnout/comparison.h"

namespace turnout::cli {

// A key is a method's setting, or one of: method, model, layers, max-tokens, precision, calibration, routes,
// examples, llm-model.
using ContenderKeys = std::map<std::string, std::string>;

struct ContenderFlags {
  ContenderKeys fixed;
  std::vector<std::pair<std::string, std::vector<std::string>>> sweeps;  // crossed with one another
  std::vector<ContenderKeys> extras;                                     // each over the fixed choices
};

// A fixed or swept setting goes to the methods that have it. Throws a UsageError if none has, or for a bad
// value.
std::vector<Contender> contenders_of(const ContenderFlags& entries);

}  // namespace turnout::cli
