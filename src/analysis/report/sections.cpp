#include "analysis/report/sections.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"
#include "routing/text/recipe.h"

namespace turnout::analysis {

void keep_rows(Section& section, std::size_t rows) {
  if (section.table.rows.size() <= rows) return;
  section.sentences.push_back(
      fmt::format("These are the first {} of {}; --json has them all.", rows, section.table.rows.size()));
  section.table.rows.resize(rows);
}

void drop_columns(Table& table, std::ptrdiff_t first, std::ptrdiff_t count) {
  const auto drop = [&](std::vector<std::string>& row) {
    row.erase(row.begin() + first, row.begin() + first + count);
  };
  drop(table.header);
  std::ranges::for_each(table.rows, drop);
}

// A last column of words is not padded, so that users' texts, of any width, may stand there.
std::string table_text(const Table& table) {
  if (table.rows.empty()) return "";
  std::vector<std::vector<std::string>> rows = table.rows;
  if (!table.header.empty()) rows.insert(rows.begin(), table.header);
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    const bool numbers = holds_numbers(table, column);
    std::size_t width = 0;
    for (auto& row : rows) width = std::max(width, display_width(row[column] = printable(row[column])));
    if (!numbers && column + 1 == rows[0].size()) width = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::string& cell = rows[i][column];
      const std::string padding(width - std::min(width, display_width(cell)), ' ');
      lines[i] +=
          fmt::format("{}{}{}", column > 0 ? "  " : "", numbers ? padding : cell, numbers ? cell : padding);
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text + '\n';
}

std::string sections_text(std::span<const Section> sections) {
  std::string text;
  for (const auto& [heading, sentences, table] : sections) {
    text += heading + '\n';
    for (const std::string& sentence : sentences) text += fmt::format("  {}\n", printable(sentence));
    text += '\n' + table_text(table);
  }
  if (!text.empty()) text.pop_back();
  return text;
}

void add_sections(Page& page, std::span<const Section> sections) {
  for (const auto& [heading, sentences, table] : sections) {
    page.heading(heading);
    for (const std::string& sentence : sentences) page.paragraph(sentence);
    if (!table.rows.empty()) page.table(table);
  }
}

std::string file_and_line(const Example& example) {
  return example.file.empty() || example.line == 0 ? example.file
                                                   : fmt::format("{}:{}", example.file, example.line);
}

OrderedJson json_text_and_place(const Example& example) {
  return {{"text", routing::text_of(example.request)},
          {"file", example.file.empty() ? std::nullopt : std::optional(example.file)},
          {"line", example.line == 0 ? std::nullopt : std::optional(example.line)}};
}

}  // namespace turnout::analysis
