#pragma once

#include <string>
#include <string_view>

#include "data/table.h"

namespace turnout::data {

// Lines end in '\n'. The separator is the one that gives a header, or else the most even rows.
char find_separator(std::string_view text, const ReadOptions& options);
// Whether the text starts as a table with named columns does.
bool has_header(std::string_view text, char separator, const ReadOptions& options);
DataTable parse_csv(std::string_view text, char separator, std::string_view name);

// In quotes, and with an apostrophe before whatever a spreadsheet could take for a formula.
std::string csv_cell(std::string_view text);

// json:"...", which keeps what a cell would lose: spaces around it, control characters, a label's case.
std::string exact_form(std::string_view text);
bool is_exact_form(std::string_view cell);
bool needs_exact_form(std::string_view text);

// The text that a cell stands for: without those apostrophes, and out of its exact form.
std::string cell_text(std::string_view cell);

}  // namespace turnout::data
