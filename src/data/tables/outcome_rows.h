// Rows that say how models did on a prompt: all of them at once, or a call to each row.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "data/syntax/table.h"
#include "data/syntax/value.h"
#include "data/tables/reading.h"

namespace turnout::data {

// Whether a map's keys are those of outcomes. One called `label`, or a label that the user names, rules that
// out.
bool holds_outcomes(const Value& row, const ReadOptions& options);

// Gives none for a call that has no score.
std::vector<ModelOutcome> parse_outcomes(const Value& row, std::string_view where);

// The first of a table's top rows that names the columns of outcomes.
std::optional<std::size_t> find_outcome_header(const DataTable& table, const ReadOptions& options);
void read_outcome_table(const DataTable& table, std::size_t header, FileReading& reading);

}  // namespace turnout::data
