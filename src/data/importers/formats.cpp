#include "data/importers/formats.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/files.h"
#include "data/importers/importers.h"
#include "data/syntax/encoding.h"
#include "data/syntax/line_reader.h"
#include "data/syntax/white_space.h"
#include "data/tables/labelled_rows.h"
#include "data/tables/names.h"
#include "data/tables/outcome_rows.h"
#include "data/tables/row.h"
#include "data/tables/table_files.h"
#include "data/tables/table_layout.h"

namespace turnout::data {
namespace {

constexpr std::size_t kTopLines = 30;

std::vector<std::string_view> top_lines(std::string_view text) {
  std::vector<std::string_view> top;
  NonBlankLines lines(text);
  for (std::optional<Line> line; top.size() < kTopLines && (line = lines.next());) top.push_back(line->text);
  return top;
}

// This is false for "{name} wants a refund" and "[urgent] help".
bool starts_as_json(std::string_view line) {
  line = trim(line);
  const std::string_view rest = trim(line.substr(line.empty() ? 0 : 1));
  const std::string_view followers = line.starts_with('{') ? "\"'}" : "\"'{[]";
  return (line.starts_with('{') || line.starts_with('[')) &&
         (rest.empty() || followers.find(rest[0]) != std::string_view::npos);
}

// Whether the map is a row, rather than a route, a tool or a whole document on one line.
bool is_single_row(const Value& map, const ReadOptions& options) {
  const Value* label = map.find("label");
  if (label != nullptr && label->items.empty()) {
    return map.find("examples") == nullptr || has_text_key(map, options) ||
           map.filled("description") != nullptr || map.filled("min_confidence") != nullptr ||
           map.filled("tools") != nullptr;
  }
  if (map.get("messages") != nullptr && holds_outcomes(map, options)) return true;
  return std::ranges::any_of(map.items, &Value::is_scalar) && has_text_key(map, options) &&
         has_label_key(map, options);
}

void read_json_lines(std::string_view text, FileReading& reading) {
  reading.source.format = "JSON Lines";
  RowReader rows(reading);
  Value others{Value::Kind::kList};  // tools, cards or routes, one a line
  NonBlankLines lines(text);
  while (const std::optional<Line> line = lines.next()) {
    const std::string where = reading.where(line->number);
    check_length(*line, where);
    Value row = parse_row(line->text, where);
    set_line(row, line->number);
    if (!reading.is_json_lines && others.items.empty())
      reading.is_json_lines = is_single_row(row, reading.options);
    if (reading.is_json_lines) {
      rows.read(row);
    } else {
      others.items.push_back(std::move(row));
    }
  }
  if (others.items.size() == 1) reading.source.format = "JSON";
  if (!reading.is_json_lines) read_document(others.items.size() == 1 ? others.items[0] : others, reading);
}

void read_json(std::string_view text, FileReading& reading) {
  if (starts_as_json_lines(text)) {
    read_json_lines(text, reading);
  } else {
    reading.source.format = "JSON";
    read_document(parse_json_value(text, reading.source.file), reading);
  }
}

// At the margin, YAML has only keys, items and marks.
bool looks_like_yaml(const std::vector<std::string_view>& top) {
  bool has_structure = false;
  for (const std::string_view line : top) {
    if (trim(line).starts_with('#') || line.starts_with('%')) continue;
    const bool is_structure = line.starts_with("- ") || line == "-" || line.starts_with("---") ||
                              line.find(": ") != std::string_view::npos || trim(line).ends_with(':');
    const bool goes_on =
        line.starts_with(' ') || line.starts_with(']') || line.starts_with('}') || line.starts_with("...");
    if (!is_structure && !(goes_on && has_structure)) return false;
    has_structure = true;
  }
  return has_structure;
}

void read_yaml(std::string_view text, FileReading& reading) {
  reading.source.format = "YAML";
  std::vector<Value> documents = parse_yaml_documents(text, reading.source.file);
  if (documents.empty()) documents.emplace_back();
  for (const Value& document : documents) {
    try {
      read_document(document, reading);
    } catch (const NotData&) {
      if (documents.size() == 1) throw;
      reading.note("skipped a document that holds no routes", document.line);
    }
  }
}

void read_text(std::string_view written, bool is_in_folder, FileReading& reading) {
  const std::filesystem::path file = reading.source.file;
  const std::optional<Line> first = NonBlankLines(written).next();
  if (!first)
    fail<NotData>(R"({}: has no examples; write one a line, such as {{"text": "...", "label": "..."}})",
                  file.string());
  if (starts_as_json(first->text)) {
    read_json(written, reading);
    return;
  }
  const std::string text = with_line_feeds(written);
  const std::vector<std::string_view> top = top_lines(text);
  const auto has_header = [&](const DataTable& table) {
    return find_header(table, reading.options) || find_outcome_header(table, reading.options);
  };
  const char separator = find_separator(text, has_header);
  const bool is_table = has_header(sample_csv(text, separator));
  const bool is_yaml = looks_like_yaml(top) && !(has_extension(file, {".csv", ".tsv"}) && is_table);
  const bool may_guess =
      !is_in_folder || is_named_like_data(file) || heading_of(file.stem().string()).role == Role::kLabel;
  const bool is_plainly_yaml =
      is_yaml && (has_extension(file, {".yaml", ".yml"}) || first->text.ends_with(':'));
  if (!is_table && looks_like_fasttext(top) && !is_plainly_yaml) {
    read_fasttext(text, reading);
  } else if (is_yaml || (!is_table && has_extension(file, {".yaml", ".yml"}))) {
    read_yaml(text, reading);
    if (!may_guess && reading.source.format == "YAML")
      fail<NotData>("{}: may be a note; name the file itself to have it read", file.string());
  } else if (!is_table && (has_extension(file, {".jsonl", ".ndjson", ".json"}) ||
                           first->text.starts_with('{') || std::ranges::any_of(top, starts_as_json))) {
    read_json_lines(text, reading);  // which names the line that is wrong
  } else {
    read_csv(text, separator, may_guess, reading);
  }
}

}  // namespace

bool starts_as_json_lines(std::string_view start) {
  if (start.starts_with("\uFEFF")) start.remove_prefix(3);
  NonBlankLines lines(start);
  const std::optional<Line> first = lines.next();
  if (!first || !trim(first->text).starts_with('{')) return false;
  const std::optional<Line> second = lines.next();
  // An object that goes on to the next line cannot be followed by a brace, unless it has opened a list.
  const std::string_view line = trim(first->text);
  return !second || (trim(second->text).starts_with('{') && line.find_last_of("[,:") + 1 != line.size()) ||
         (line.ends_with('}') && !trim(second->text).starts_with(',') &&
          !trim(second->text).starts_with('}') && !trim(second->text).starts_with(']'));
}

void read_contents(std::string bytes, bool is_in_folder, FileReading& reading) {
  if (is_zip(bytes)) {
    read_workbook(bytes, reading);
  } else {
    refuse_binary(bytes, reading.source.file);
    reading.note_conversion(convert_to_utf8(bytes, reading.source.file));
    read_text(bytes, is_in_folder, reading);
  }
  if (reading.has_unlabelled && reading.examples.empty()) {
    fail<NotData>(
        "{}: has no label filled in; write a route under 'label', or oos for none, in the rows that you have "
        "judged",
        reading.source.file);
  }
  reading.source.format = format_with(reading.source.format, reading.encoding, /*is_gzip=*/false);
}

Dataset read_bytes(std::string_view bytes, std::string_view name, const ReadOptions& options) {
  std::vector<FileReading> readings;
  read_contents(std::string(bytes), false, readings.emplace_back(printable(name), options));
  check_options_were_used(readings);
  return combine(std::move(readings));
}

}  // namespace turnout::data
