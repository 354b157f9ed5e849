// Findings in the form that the terminal and the page share.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/report/page.h"
#include "turnout/advice.h"
#include "turnout/traffic.h"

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

std::vector<Section> sections_of(const Advice& advice, const Limits& limits);
std::vector<Section> sections_of(const TrafficReport& report, const Limits& limits);

// Cuts the table to that many rows, and says so.
void keep_rows(Section& section, std::size_t rows);
void drop_columns(Table& table, std::ptrdiff_t first, std::ptrdiff_t count);

// Ends with an empty line, unless the table has no rows.
std::string table_text(const Table& table);
std::string sections_text(std::span<const Section> sections);
void add_sections(Page& page, std::span<const Section> sections);

// "1 route", "2 routes".
std::string counted(std::size_t count, std::string_view noun);
// "data.jsonl:7", or nothing for an example that came from no file.
std::string file_and_line(const Example& example);
// The fields `text`, `file` and `line`, without braces.
std::string json_place_and_text(const Example& example);

}  // namespace turnout::analysis
