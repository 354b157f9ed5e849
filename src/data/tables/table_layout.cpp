#include "data/tables/table_layout.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/number.h"
#include "data/tables/outcome_rows.h"

namespace turnout::data {
namespace {

constexpr std::size_t kLayoutSampleRows = 1000;

using Columns = std::vector<std::size_t>;

std::vector<std::string> names_at(const DataTable::Row& header, const Columns& columns) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) names.push_back(header.cells[column]);
  return names;
}

Columns filled_columns(const DataTable::Row& row) {
  Columns columns;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    if (!row[column].empty()) columns.push_back(column);
  }
  return columns;
}

struct Candidates {
  Columns texts;
  Columns labels;
  std::map<Role, std::size_t> others;

  bool has_content() const { return !texts.empty() || others.contains(Role::kMessages); }
};

Candidates candidates_in(const DataTable::Row& header, const ReadOptions& options) {
  Candidates found{
      find_name(header.cells, options.text_column), find_name(header.cells, options.label_column), {}};
  std::vector<std::string> names = header.cells;
  for (const Columns& chosen : {found.texts, found.labels}) {
    for (const std::size_t column : chosen) names[column].clear();
  }
  if (found.texts.empty()) found.texts = find_role(names, Role::kText);
  if (found.labels.empty()) found.labels = find_role(names, Role::kLabel);
  for (std::size_t column = 0; column < names.size(); ++column) {
    const Role role = heading_of(names[column]).role;
    if (role != Role::kOther && role != Role::kText && role != Role::kLabel)
      found.others.emplace(role, column);
  }
  if (found.labels.empty() && found.others.contains(Role::kName)) {
    const Heading text = found.texts.empty() ? Heading{} : heading_of(header[found.texts[0]]);
    if (!found.has_content() || text.is_plural || text.stem == "example")
      found.labels = {found.others[Role::kName]};
  }
  found.others.erase(Role::kName);
  return found;
}

Layout named_layout(const DataTable& table, std::size_t header_row, const FileReading& reading) {
  const DataTable::Row& header = table.rows[header_row];
  const auto [texts, labels, others] = candidates_in(header, reading.options);
  const auto stem = [&](std::size_t column) { return heading_of(header[column]).stem; };
  const std::string where = reading.where(header.line);
  if (labels.size() > 1) {
    fail("{}: {} could each be the label; choose one with --label-column", where,
         quoted_list(names_at(header, labels)));
  }
  if (!texts.empty() && std::ranges::count(texts, stem(texts[0]), stem) != std::ssize(texts)) {
    fail("{}: {} could each be the text; choose one with --text-column", where,
         quoted_list(names_at(header, texts)));
  }
  Layout layout{.header = header_row, .texts = texts, .label = labels[0], .others = others};
  // "Examples" may stand over several columns.
  if (!texts.empty() && heading_of(header[texts.back()]).is_plural) {
    std::size_t width = 0;
    for (const DataTable::Row& row : table.rows) width = std::max(width, filled_columns(row).back() + 1);
    for (std::size_t column = texts.back() + 1; column < width && header[column].empty(); ++column)
      layout.texts.push_back(column);
  }
  return layout;
}

struct ColumnStats {
  std::size_t filled = 0;
  std::size_t phrases = 0;
  std::set<std::string> distinct;

  bool holds_texts() const { return 2 * phrases >= filled && 5 * distinct.size() >= 4 * filled; }
};

ColumnStats stats_of(const DataTable& table, std::size_t first_row, std::size_t column) {
  ColumnStats stats;
  for (std::size_t i = first_row; i < std::min(table.rows.size(), first_row + kLayoutSampleRows); ++i) {
    const std::string_view cell = table.rows[i][column];
    if (cell.empty()) continue;
    ++stats.filled;
    stats.phrases += looks_like_phrase(cell) ? 1 : 0;
    stats.distinct.insert(folded(cell));
  }
  return stats;
}

// Whether names run across the top, above texts that do not repeat as labels would.
bool has_column_for_each_route(const DataTable& table, std::size_t top) {
  const DataTable::Row& header = table.rows[top];
  std::size_t text_columns = 0;
  std::size_t in_use = 0;
  std::size_t named = 0;
  for (const std::size_t column : filled_columns(header)) {
    const ColumnStats stats = stats_of(table, top + 1, column);
    if (!looks_like_name(header[column]) || 2 * stats.distinct.size() < stats.filled) return false;
    in_use += stats.filled > 0 ? 1 : 0;
    text_columns += stats.filled > 0 && stats.holds_texts() ? 1 : 0;
    named += heading_of(header[column]).role != Role::kOther ? 1 : 0;
  }
  // Among many, a route may have one-word examples such as "hello", or be called "question".
  return text_columns >= 2 && 4 * text_columns >= 3 * in_use && 4 * named < header.filled();
}

// A table of two columns has no header if its first row's label comes again.
std::optional<Layout> headerless_layout(const DataTable& table, std::size_t top) {
  const Columns columns = filled_columns(table.rows[top]);
  if (columns.size() != 2 || top > 0) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    const std::string_view label = table.rows[top][columns[side]];
    const ColumnStats labels = stats_of(table, top + 1, columns[side]);
    const ColumnStats texts = stats_of(table, top + 1, columns[1 - side]);
    if (looks_like_name(label) && labels.distinct.contains(folded(label)) && texts.holds_texts() &&
        !labels.holds_texts())
      return Layout{.is_guessed = true, .texts = {columns[1 - side]}, .label = columns[side]};
  }
  return std::nullopt;
}

// A list of names is one column, perhaps under a header such as "Route".
std::optional<Layout> list_of_names(const DataTable& table) {
  const std::size_t column = filled_columns(table.rows[0])[0];
  const Role role = heading_of(table.rows[0][column]).role;
  if (role == Role::kLabel || role == Role::kName) return Layout{.header = 0, .label = column};
  const auto is_name = [&](const DataTable::Row& row) {
    return looks_like_name(row[column]) || row[column].starts_with('#');
  };
  if (role != Role::kOther || table.rows.size() < 2 || !std::ranges::all_of(table.rows, is_name))
    return std::nullopt;
  return Layout{.is_guessed = true, .label = column};
}

}  // namespace

std::optional<std::size_t> column_numbered(std::string_view given) {
  const std::size_t number = to_number<std::size_t>(given).value_or(0);
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

std::optional<std::size_t> find_top(const DataTable& table) {
  std::optional<std::size_t> top;
  std::size_t widest = 1;
  for (std::size_t i = 0; i < std::min(table.rows.size(), kHeaderRows); ++i) {
    std::set<std::string_view> distinct(table.rows[i].cells.begin(), table.rows[i].cells.end());
    distinct.erase("");
    if (distinct.size() < 2 || (top && distinct.size() <= widest + widest / 2)) continue;
    top = i;
    widest = distinct.size();
  }
  return top;
}

std::optional<std::size_t> find_header(const DataTable& table, const ReadOptions& options) {
  for (std::size_t i = 0; i < std::min(table.rows.size(), kHeaderRows); ++i) {
    const Candidates found = candidates_in(table.rows[i], options);
    if (!found.labels.empty() && (found.has_content() || !found.others.empty())) return i;
  }
  return std::nullopt;
}

Layout find_layout(const DataTable& table, const FileReading& reading) {
  const ReadOptions& options = reading.options;
  if (table.rows.empty())
    fail<NotData>("{}: has no examples; add a header such as text,label and rows under it",
                  reading.source.file);
  const std::optional<std::size_t> header = find_header(table, options);
  const std::optional<std::size_t> text = column_numbered(options.text_column);
  const std::optional<std::size_t> label = column_numbered(options.label_column);
  if (text && label && (!header || find_name(table.rows[*header].cells, options.text_column).empty()))
    return {.header = header, .texts = {*text}, .label = *label};
  if (header) return named_layout(table, *header, reading);

  const std::optional<std::size_t> top = find_top(table);
  if (!top) {
    if (const std::optional<Layout> layout = list_of_names(table)) return *layout;
    fail<NotData>(
        "{}: has no labels, and is in no format that is known; give each text its route, as in CSV with the "
        "header text,label",
        reading.source.file);
  }
  if (const std::optional<Layout> layout = headerless_layout(table, *top)) return *layout;
  if (has_column_for_each_route(table, *top))
    return {.kind = Layout::Kind::kColumnForEachRoute, .header = top, .is_guessed = true};
  const DataTable::Row& row = table.rows[*top];
  if (options.label_column.empty() && std::ranges::any_of(row.cells, may_name_a_model)) {
    fail<NotData>(
        "{}: cannot tell the outcomes or the labels among {}; {}; for labelled texts, give --text-column and "
        "--label-column; a log with neither goes to --traffic",
        reading.where(row.line), quoted_list(names_at(row, filled_columns(row))), outcome_columns_advice());
  }
  const Candidates found = candidates_in(row, options);
  const std::string_view flags = found.has_content()    ? "--label-column"
                                 : found.labels.empty() ? "--text-column and --label-column"
                                                        : "--text-column";
  fail<NotData>(
      "{}: cannot tell the texts and the labels among {}; give {} a header's name, or both a number if there "
      "is no header{}",
      reading.where(row.line), quoted_list(names_at(row, filled_columns(row))), flags,
      found.has_content() ? "; a log without labels goes to --traffic" : "");
}

}  // namespace turnout::data
