// Examples with outcomes, as a table with a row for each distinct prompt and a column for each model.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/examples.h"

namespace turnout::routing {

struct OutcomeTable {
  // The means of one model's calls for one prompt. All are empty if it had none.
  struct Cell {
    std::optional<double> score{};
    std::optional<double> cost{};
    std::optional<double> chance{};  // that the model would get the prompt at all, if the log tells
  };
  struct Row {
    std::vector<const Example*> examples;
    std::vector<Cell> cells;  // by model
  };

  // Throws, naming its place, for an example that has no outcomes or has one out of range. The examples
  // outlive the table.
  explicit OutcomeTable(std::span<const Example> examples) : OutcomeTable(examples, {}) {}
  // Only for these models, unless there are none. Prompts that have no outcome of theirs are left out.
  OutcomeTable(std::span<const Example> examples, std::vector<std::string> wanted);

  // How many rows have a score for the model.
  std::size_t count(std::size_t model) const;
  bool is_complete() const;

  std::vector<std::string> models;  // sorted
  std::vector<Row> rows;            // in an order that depends on their texts alone, and is unrelated to them
};

bool has_outcomes(std::span<const Example> examples);

// For whatever needs labels: an example with outcomes has no route, and would pass for one of no route.
void require_labels(std::span<const Example> examples);

}  // namespace turnout::routing
