// Finds the header of a log that is a table, and tells such a table from plain lines.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "data/syntax/table.h"

namespace turnout::data {

// The row, among the top ones, that names a column of texts or has the name that the user gave.
std::optional<std::size_t> find_log_header(const DataTable& table, std::string_view given);

// Whether nearly all the rows from `first` on have `width` cells. There must be at least one.
bool has_even_rows(const DataTable& table, std::size_t first, std::size_t width);

// Whether the lines of a file whose name says nothing are a table, and not texts with commas in them.
bool looks_like_table(const DataTable& sample, std::string_view text, char separator, std::string_view given);

}  // namespace turnout::data
