// Findings in the form that the terminal and the page share.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "analysis/report/page.h"
#include "base/json.h"
#include "turnout/examples.h"

namespace turnout::analysis {

struct Section {
  std::string heading;
  std::vector<std::string> sentences{};
  Table table{};
};

struct Limits {
  std::size_t text_bytes;
  std::size_t routes;  // in a list of routes; lists of rows to fix are whole
};
inline constexpr Limits kTerminalLimits{100, 20};
inline constexpr Limits kPageLimits{300, 500};

// Cuts the table to that many rows, and says so.
void keep_rows(Section& section, std::size_t rows);
void drop_columns(Table& table, std::ptrdiff_t first, std::ptrdiff_t count);

// Ends with an empty line, unless the table has no rows.
std::string table_text(const Table& table);
std::string sections_text(std::span<const Section> sections);
void add_sections(Page& page, std::span<const Section> sections);

// Gives "data.jsonl:7", or nothing for an example that came from no file.
std::string file_and_line(const Example& example);
// An object with the fields `text`, `file` and `line`.
OrderedJson json_text_and_place(const Example& example);

}  // namespace turnout::analysis
