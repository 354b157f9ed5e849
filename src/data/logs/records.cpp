#include "data/logs/records.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "data/importers/files.h"
#include "data/logs/table_records.h"
#include "data/logs/text_place.h"
#include "data/syntax/encoding.h"
#include "data/tables/row.h"

namespace turnout::data {
namespace {

// These take a line that is trimmed and not empty. They prefer an error to reading broken JSON as text.

bool starts_with_key(std::string_view line) {
  const std::string_view rest = trim(line.substr(1));
  return line.starts_with('{') && (rest.starts_with('"') || rest.starts_with('\''));
}

// Whether the line starts as "{name} wants a refund" does.
bool starts_with_placeholder(std::string_view line) {
  const std::size_t mark = line.find_first_of("}:\"'");
  return mark != std::string_view::npos && line[mark] == '}' && !line.ends_with('}');
}

bool opens_array(std::string_view line) {
  const std::string_view rest = trim(line.substr(1));
  return line.starts_with('[') &&
         (rest.empty() || rest == "]" || rest.starts_with('{') || rest.starts_with('"') ||
          rest.starts_with("[{") || rest.starts_with("[\""));
}

// Whether an input that opens with this line is JSON, whole or broken.
bool opens_json(std::string_view line) {
  if (line.starts_with('{')) return !starts_with_placeholder(line);
  const bool lost_its_start = line.ends_with('}') && line.find('"') != std::string_view::npos &&
                              line.find('{') == std::string_view::npos;
  return opens_array(line) || lost_its_start;
}

// Whether the JSON of the first line goes on to the next, and is not a row that was cut short.
bool is_one_document(LineReader& input) {
  constexpr std::size_t kMaxWaitedBytes = std::size_t{1} << 20;
  while (true) {
    const std::string_view start = input.peek();
    NonBlankLines lines(start);
    const std::string_view first = trim(lines.next()->text);
    if (opens_array(first)) return !first.ends_with(']');
    if (!first.starts_with('{') || first.find_last_of("{[,:") + 1 != first.size()) return false;
    if (first.ends_with('[') || first.ends_with(':')) return true;
    if (const std::optional<Line> second = lines.next())
      return !second->text.starts_with('{') || !is_valid_json(second->text);
    if (start.size() > kMaxWaitedBytes || !input.wait_for_more()) return false;
  }
}

class LineRecords : public Records {
 public:
  LineRecords(LineReader& lines, bool is_json, FileReading& reading)
      : lines_(lines), is_json_(is_json), reading_(reading) {
    reading.source.format = is_json ? "JSON Lines" : "plain lines";
  }

  bool read(bool may_wait, std::deque<Record>& records) override {
    for (const std::size_t before = records.size(); records.size() == before;) {
      if (!may_wait && !lines_.ready()) return true;
      const std::optional<Line> line = lines_.next();
      if (!line) return false;
      try {
        add(*line, records);
      } catch (const Error& error) {
        records.push_back({.line = line->number, .error = error.what()});
      }
    }
    return true;
  }

 private:
  void add(const Line& line, std::deque<Record>& records) {
    if (line.too_long) check_length(line, reading_.where(line.number));
    const std::string_view content = trim(line.text);
    if (content.empty() && has_lists_.value_or(false)) return;
    if (content.empty() || (!is_json_ && !starts_with_key(content))) {
      records.push_back({{Value::Kind::kString, std::string(content.empty() ? "" : line.text)}, line.number});
      return;
    }
    // Only the first line can say that lines are lists, such as an array or the pages of a listing.
    const bool may_be_list = is_json_ && has_lists_.value_or(true);
    has_lists_ = has_lists_.value_or(false);
    const std::string where = reading_.where(line.number);
    Value value = may_be_list && opens_array(content) ? parse_json_value(line.text, where)
                                                      : parse_row(line.text, where);
    std::vector<Value> rows;
    if (!may_be_list || !take_rows(value, reading_.options.text_column, where, rows)) {
      records.push_back({std::move(value), line.number});
      return;
    }
    if (!std::exchange(*has_lists_, true)) reading_.source.format = "JSON";
    for (std::size_t i = 0; i < rows.size(); ++i) records.push_back({std::move(rows[i]), line.number, i + 1});
  }

  LineReader& lines_;
  bool is_json_;
  std::optional<bool> has_lists_;
  FileReading& reading_;
};

class DocumentRecords : public Records {
 public:
  DocumentRecords(std::vector<Value> documents, const FileReading& reading) {
    const std::string& given = reading.options.text_column;
    for (Value& document : documents) {
      std::vector<Value> rows;
      if (!take_rows(document, given, reading.source.file, rows)) {
        unpack_bodies(document, given);
        if (text_places(document).empty() && named_place(document, given).keys.empty()) {
          fail<NotData>("{}: has no requests (it has {}); name their key with --text-column",
                        reading.source.file, document.is_map() ? list_keys(document) : describe(document));
        }
        rows.push_back(std::move(document));
      }
      std::ranges::move(rows, std::back_inserter(rows_));
    }
  }

  bool read(bool /*may_wait*/, std::deque<Record>& records) override {
    if (taken_ == rows_.size()) return false;
    const std::size_t line = rows_[taken_].line;
    records.push_back({std::move(rows_[taken_++]), line});
    return true;
  }

 private:
  std::vector<Value> rows_;
  std::size_t taken_ = 0;
};

std::unique_ptr<Records> open_document(LineReader& lines, bool is_yaml, FileReading& reading) {
  reading.note_conversion(lines.convert_rest());
  reading.source.format = is_yaml ? "YAML" : "JSON";
  const std::string_view text = lines.read_rest();
  std::vector<Value> documents;
  if (is_yaml) {
    documents = parse_yaml_documents(text, lines.name());
  } else {
    try {
      documents.push_back(parse_json_value(text, lines.name()));
    } catch (const Error& error) {
      fail("{}; write one JSON document, or one object a line as `jq -c` does", error.what());
    }
  }
  return std::make_unique<DocumentRecords>(std::move(documents), reading);
}

}  // namespace

std::unique_ptr<Records> open_records(LineReader& lines, const LogOptions& options, bool is_in_folder,
                                      FileReading& reading) {
  const std::string& name = lines.name();
  if (is_zip(lines.peek())) return open_sheet(lines.read_rest(), options, reading);
  if (!options.may_lack_names && !options.names.sheet.empty() && !is_in_folder)
    fail<UsageError>("--sheet: {} is not a workbook; leave it out", name);
  if (is_in_folder) refuse_binary(lines.peek(), name);
  if (has_wide_mark(lines.peek())) reading.note_conversion(lines.convert_rest());
  refuse_unless_utf8(lines.peek(), name);

  const std::optional<Line> line = NonBlankLines(lines.peek()).next();
  if (!line) return nullptr;
  if (opens_json(trim(line->text)) || has_extension(name, {".jsonl", ".ndjson", ".json"})) {
    if (is_one_document(lines)) return open_document(lines, /*is_yaml=*/false, reading);
    return std::make_unique<LineRecords>(lines, /*is_json=*/true, reading);
  }
  if (has_extension(name, {".yaml", ".yml"})) return open_document(lines, /*is_yaml=*/true, reading);
  if (std::unique_ptr<Records> table = open_csv(lines, options, reading)) return table;
  if (is_in_folder && !has_extension(name, {"", ".txt", ".log"}))
    fail<NotData>("{}: is not named like a log; name the file itself to have it read", name);
  if (!options.may_lack_names && !options.names.text_column.empty()) {
    fail<UsageError>("--text-column: {} has no column or key '{}'; check its spelling, or leave it out", name,
                     excerpt(options.names.text_column));
  }
  return std::make_unique<LineRecords>(lines, /*is_json=*/false, reading);
}

}  // namespace turnout::data
