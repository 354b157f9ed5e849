// Secrets that have an exact shape. Every search takes time linear in the text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "serving/screen/rule.h"

namespace turnout::serving::screen {

// Says why an operator's expression cannot be used. Empty if it can.
std::optional<std::string> fault_of_pattern(const std::string& expression);

// The built-in patterns that a rule has on, and its own. Thread-safe.
class Patterns {
 public:
  struct Found {
    std::string_view name;
    Span span;
  };

  explicit Patterns(const Rule& rule);

  // Finds at most `limit` matches of each pattern.
  std::vector<Found> find(std::string_view text, std::size_t limit) const;

 private:
  struct Pattern;

  std::vector<std::shared_ptr<const Pattern>> patterns_;
};

}  // namespace turnout::serving::screen
