// The file of `turnout label`, with its blank rows. As DATA it is read like any other table.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/file.h"
#include "base/utf8.h"
#include "data/syntax/csv.h"
#include "data/syntax/encoding.h"
#include "data/syntax/line_reader.h"
#include "data/syntax/white_space.h"
#include "data/tables/names.h"
#include "data/tables/row.h"
#include "data/tables/table_files.h"
#include "turnout/labelling.h"

namespace turnout::data {
namespace {

constexpr std::array<std::string_view, 8> kLabelColumns{"text",        "label", "suggestion", "drawn",
                                                        "labelled_by", "group", "certainty",  "messages"};

// In the order of the columns. The last is there only for a conversation.
std::vector<Value> cells_of(const RequestToLabel& row) {
  const std::vector<Message>& messages = row.request.messages;
  std::vector<Value> cells{{Value::Kind::kString, messages.empty() ? "" : messages.back().content},
                           {Value::Kind::kString, row.label},
                           {Value::Kind::kString, row.suggestion},
                           {Value::Kind::kString, row.is_random ? "random" : "chosen"},
                           {Value::Kind::kString, row.is_model_labelled ? "model" : ""},
                           {Value::Kind::kString, row.group},
                           {Value::Kind::kNumber, fmt::format("{:.2f}", row.certainty)}};
  if (messages.size() > 1) cells.push_back(messages_value(messages));
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i].key = kLabelColumns.at(i);
  return cells;
}

std::string label_csv_cell(const Value& cell) {
  if (cell.kind == Value::Kind::kNumber || (cell.is_text() && cell.text.empty())) return cell.text;
  if (!cell.is_text()) return csv_cell(json_text(cell));
  const bool is_route_like_none =
      cell.key != "text" && cell.text != kNoRouteLabel && loosely_means_no_route(cell.text);
  return csv_cell(needs_exact_form(cell.text) || is_route_like_none ? exact_form(cell.text) : cell.text);
}

std::string label_csv(std::span<const RequestToLabel> requests) {
  const bool has_conversations =
      std::ranges::any_of(requests, [](const auto& row) { return row.request.messages.size() > 1; });
  const std::size_t columns = kLabelColumns.size() - (has_conversations ? 0 : 1);
  // Without the byte order mark, Excel reads the file in the system's code page.
  std::string text = "\uFEFF";
  for (std::size_t i = 0; i < columns; ++i) text.append(i > 0 ? "," : "").append(kLabelColumns.at(i));
  for (const RequestToLabel& row : requests) {
    const std::vector<Value> cells = cells_of(row);
    for (std::size_t i = 0; i < columns; ++i)
      text.append(i > 0 ? "," : "\r\n").append(i < cells.size() ? label_csv_cell(cells[i]) : "");
  }
  return text + "\r\n";
}

std::vector<Value> label_rows_of_csv(std::string_view text, const std::string& name) {
  const auto has_header = [](const DataTable& table) {
    return !table.rows.empty() && std::ranges::count(table.rows[0].cells, "drawn", ascii_lowercase) > 0;
  };
  const DataTable table = parse_csv(text, find_separator(text, has_header), name);
  std::vector<Value> rows;
  for (const DataTable::Row& row : std::span(table.rows).subspan(table.rows.empty() ? 0 : 1)) {
    Value& map = rows.emplace_back(Value{.kind = Value::Kind::kMap, .line = row.line});
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      std::string key = ascii_lowercase(table.rows[0][i]);
      std::ranges::replace(key, ' ', '_');
      if (row[i].empty()) continue;
      const bool is_none = key == "label" && loosely_means_no_route(row[i]);
      map.items.push_back(
          key == "messages"
              ? parse_json_value(cell_text(row[i]), fmt::format("{}:{}", name, row.line))
              : Value{Value::Kind::kString, is_none ? std::string(kNoRouteLabel) : cell_text(row[i])});
      map.items.back().key = key;
    }
  }
  return rows;
}

std::vector<Value> label_rows_of_json(std::string_view text, const std::string& name) {
  std::vector<Value> rows;
  NonBlankLines lines(text);
  while (const std::optional<Line> line = lines.next()) {
    rows.push_back(parse_row(line->text, fmt::format("{}:{}", name, line->number)));
    rows.back().line = line->number;
  }
  return rows;
}

RequestToLabel request_to_label(const Value& row, const std::string& where) {
  const std::string drawn = ascii_lowercase(row.text_of("drawn"));
  if (drawn != "random" && drawn != "chosen")
    fail("{}: is no row of `turnout label`, whose 'drawn' is random or chosen; write to another file", where);
  for (const Value& cell : row.items) {
    if (std::ranges::count(kLabelColumns, cell.key) == 0)
      fail("{}: its column '{}' would be lost; remove it, or go on labelling where you added it", where,
           excerpt(cell.key));
  }
  std::string certainty = row.text_of("certainty");
  std::ranges::replace(certainty, ',', '.');  // as a spreadsheet may have saved it
  const Value* label = row.find("label");
  return {.request = parse_request(row, where),
          .is_random = drawn == "random",
          .suggestion = row.text_of("suggestion"),
          .certainty = static_cast<float>(parse_number(certainty).value_or(0)),
          .group = row.text_of("group"),
          .label = label != nullptr && label->is_null() ? std::string(kNoRouteLabel) : row.text_of("label"),
          .is_model_labelled = ascii_lowercase(row.text_of("labelled_by")) == "model"};
}

}  // namespace
}  // namespace turnout::data

namespace turnout {

std::string to_text(std::span<const RequestToLabel> requests, DataFormat format) {
  if (format == DataFormat::kYaml)
    fail<UsageError>("requests to label cannot be YAML; write CSV or JSON Lines");
  if (format == DataFormat::kCsv) return data::label_csv(requests);
  std::string text;
  for (const RequestToLabel& row : requests)
    text += data::json_text({.kind = data::Value::Kind::kMap, .items = data::cells_of(row)}) + '\n';
  return text;
}

std::vector<RequestToLabel> read_requests_to_label(const std::filesystem::path& file) {
  const std::string name = printable(file.string());
  std::string bytes = read_file(file);
  data::refuse_binary(bytes, name);
  data::convert_to_utf8(bytes, name);
  const std::string text = data::with_line_feeds(bytes);
  std::vector<RequestToLabel> requests;
  for (const data::Value& row : trim(text).starts_with('{') ? data::label_rows_of_json(text, name)
                                                            : data::label_rows_of_csv(text, name))
    requests.push_back(data::request_to_label(row, fmt::format("{}:{}", name, row.line)));
  if (requests.empty()) fail("{}: has no rows of `turnout label`; write to another file", name);
  return requests;
}

}  // namespace turnout
