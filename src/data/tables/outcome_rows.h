// Rows that say how models did on a prompt: all of them at once, or a call to each row.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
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

// Whether a map has a key for a score, be it empty.
bool has_score_key(const Value& row);
// Whether a column seems to name an LLM, if not always by a name that is accepted.
bool may_name_a_model(std::string_view heading);
// Says which names a log's columns may have.
std::string outcome_columns_advice();

// The first of a table's top rows that names the columns of outcomes.
std::optional<std::size_t> find_outcome_header(const DataTable& table, const ReadOptions& options);
void read_outcome_table(const DataTable& table, std::size_t header, FileReading& reading);

}  // namespace turnout::data
