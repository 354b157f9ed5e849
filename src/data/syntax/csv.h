// How a text is written into a cell of CSV, so that a spreadsheet shows it safely and we read it back
// exactly.
#pragma once

#include <string>
#include <string_view>

namespace turnout::data {

// Quotes the text, and puts an apostrophe before whatever a spreadsheet could take for a formula.
std::string csv_cell(std::string_view text);

// The exact form is json:"...". It keeps what a cell would lose: spaces around the text, control characters,
// and a label's case.
std::string exact_form(std::string_view text);
bool is_exact_form(std::string_view cell);
bool needs_exact_form(std::string_view text);

// Gives the text that a cell stands for, by undoing those apostrophes and the exact form.
std::string cell_text(std::string_view cell);

}  // namespace turnout::data
