#include "data/logs/log_header.h"

#include <algorithm>
#include <set>
#include <span>
#include <string>

#include "data/logs/log_names.h"
#include "data/syntax/line_reader.h"
#include "data/syntax/value.h"
#include "data/tables/names.h"
#include "data/tables/table_layout.h"

namespace turnout::data {
namespace {

// A merged cell may repeat a title across the table.
std::size_t distinct_cells(const DataTable::Row& row) {
  std::set<std::string_view> distinct(row.cells.begin(), row.cells.end());
  distinct.erase("");
  return distinct.size();
}

bool may_be_column_name(const std::string& cell) {
  return cell.empty() || (looks_like_name(cell) && !parse_number(cell));
}

bool may_name_request(const std::string& cell) {
  return text_rank(cell) || has_log_role(cell, LogRole::kHolder) || has_log_role(cell, LogRole::kTranscript);
}

}  // namespace

bool has_even_rows(const DataTable& table, std::size_t first, std::size_t width) {
  const auto rows = std::span(table.rows).subspan(std::min(first, table.rows.size()));
  const auto even =
      std::ranges::count(rows, width, [](const DataTable::Row& row) { return row.cells.size(); });
  return !rows.empty() && 5 * even >= 4 * std::ssize(rows);
}

std::optional<std::size_t> find_log_header(const DataTable& table, std::string_view given) {
  std::optional<std::size_t> header;
  std::size_t widest = 0;
  for (std::size_t i = 0; i < std::min(table.rows.size(), kHeaderRows); ++i) {
    const std::vector<std::string>& cells = table.rows[i].cells;
    const std::size_t width = distinct_cells(table.rows[i]);
    const bool is_named = !find_name(cells, given).empty() && !parse_number(given);
    // Under a header of unknown names, a row may have "question" as a value. So only titles may be above it.
    const bool is_top =
        width > widest || (width == widest && !header && std::ranges::count_if(cells, is_known_column) > 1);
    const bool is_in_data =
        header && distinct_cells(table.rows[*header]) > 1 && !std::ranges::all_of(cells, may_be_column_name);
    const auto names = std::ranges::count_if(cells, may_be_column_name);
    if (is_named && !header) return i;
    if (is_top && !is_in_data &&
        (is_named ||
         (std::ranges::any_of(cells, may_name_request) && (i == 0 || 4 * names >= 3 * std::ssize(cells)))))
      header = i;
    widest = std::max(widest, width);
  }
  // One word above rows of several cells is a title.
  if (header && distinct_cells(table.rows[*header]) == 1 && table.rows.size() > *header + 3) {
    const DataTable::Row& below = table.rows[*header + 1];
    if (below.filled() > 1 && has_even_rows(table, *header + 1, below.cells.size())) return std::nullopt;
  }
  return header;
}

bool looks_like_table(const DataTable& sample, std::string_view text, char separator,
                      std::string_view given) {
  if (sample.rows.empty()) return false;
  const std::size_t top = find_log_header(sample, given).value_or(0);
  const DataTable::Row& header = sample.rows[top];
  const bool is_even = has_even_rows(sample, top + 1, header.cells.size());
  if (!find_name(header.cells, given).empty() && !parse_number(given))
    return top == 0 || (is_even && header.filled() > 1);
  if (header.filled() < 2) return false;
  if (parse_number(given) && is_even) return true;

  const auto known = std::ranges::count_if(header.cells, is_known_column);
  if (!std::ranges::all_of(header.cells, may_be_column_name)) return false;
  if (known > 1) return top == 0 || is_even;
  if (top > 0) return false;
  const bool has_many_even = is_even && sample.rows.size() > 3;
  const bool has_phrases = std::ranges::any_of(header.cells, looks_like_phrase);
  // "text, or call me" has a space after its comma. A header seldom has one.
  const bool is_spaced =
      NonBlankLines(text).next()->text.find(std::string{separator, ' '}) != std::string_view::npos;
  if (known == 0) return has_many_even && !is_spaced && !has_phrases;
  return is_spaced ? has_many_even : is_even || !has_phrases;
}

}  // namespace turnout::data
