#include "data/logs/table_records.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/files.h"
#include "data/logs/log_header.h"
#include "data/logs/log_names.h"
#include "data/syntax/csv.h"
#include "data/syntax/csv_rows.h"
#include "data/syntax/white_space.h"
#include "data/tables/table_files.h"
#include "data/tables/table_layout.h"

namespace turnout::data {
namespace {

// Makes a table's rows into records.
class LogColumns {
 public:
  // `top` has at least the table's first rows.
  LogColumns(const DataTable& top, const LogOptions& options, FileReading& reading)
      : reading_(reading), is_sheet_(!top.sheet.empty()) {
    if (top.rows.empty()) return;
    const std::string& given = options.names.text_column;
    const std::optional<std::size_t> header = find_log_header(top, given);
    if (header) header_ = top.rows[*header];
    first_line_ = header ? header_.line + 1 : top.rows[0].line;
    // Beside DATA that has no header, a number is meant for DATA.
    const std::optional<std::size_t> number =
        header && options.may_lack_names ? std::nullopt : column_numbered(given);
    const bool is_one_column = std::ranges::all_of(
        top.rows, [](const DataTable::Row& row) { return row.filled() == 1 && !row[0].empty(); });
    if (!header && !number && !is_one_column) {
      const DataTable::Row& row = top.rows[find_top(top).value_or(0)];
      fail<NotData>(
          "{}: cannot tell the texts among {}; give --text-column a header's name, or a number if there is "
          "no header",
          reading.where(row.line), quoted_list(row.cells));
    }
    for (std::size_t column = 0; column < top.rows[header.value_or(0)].cells.size(); ++column)
      names_.push_back(column == number || header_[column].empty() ? std::to_string(column + 1)
                                                                   : key_for(header_[column]));
    if (header || number) return;
    names_[0] = "text";
    reading.note("has no header that is known, so its first row is a request too");
  }

  std::size_t width() const { return names_.size(); }

  void add(const DataTable::Row& row, std::deque<Record>& records) {
    if (row.line < first_line_ || row.filled() == 0) return;
    if (row.cells == header_.cells) return reading_.note("skipped a copy of the header", row.line);
    if (width() > 1 && is_comment(row)) return reading_.note("skipped a comment", row.line);
    Record& record = records.emplace_back(Record{{Value::Kind::kMap}, row.line});
    try {
      check(row);
      record.value.items.reserve(width());
      for (std::size_t column = 0; column < width(); ++column)
        add_cell(names_[column], row, column, record.value);
    } catch (const Error& error) {
      record.error = error.what();
    }
  }

 private:
  // Our own keys are read by their exact names.
  static std::string key_for(std::string_view cell) {
    const Role role = heading_of(cell).role;
    if (role == Role::kMessages) return "messages";
    return role == Role::kCurrentRoute ? "current_route" : cell_text(cell);
  }

  void check(const DataTable::Row& row) const {
    if (!std::ranges::all_of(row.cells, is_valid_utf8))
      fail("{}: is not valid UTF-8; save the file as UTF-8", reading_.where(row.line));
    for (std::size_t column = width(); column < row.cells.size() && !is_sheet_; ++column) {
      if (row[column].empty()) continue;
      fail("{}: has {} cells, and the table has {}; put a text that has the separator in quotes",
           reading_.where(row.line), row.cells.size(), width());
    }
  }

  void add_cell(const std::string& name, const DataTable::Row& row, std::size_t column, Value& map) const {
    std::string text = cell_text(row[column]);
    if (name == "routes" || name == "messages") {
      if (text.starts_with("[{") || text.starts_with("[\"") || text == "[]") {
        map.items.emplace_back(parse_json_value(text, reading_.where(row.line))).key = name;
        return;
      }
      // Beside a column of texts, "messages" is most often their number.
      if (name == "routes" ||
          std::ranges::count_if(names_, [](const auto& other) { return text_rank(other).has_value(); }) > 1)
        return;
    }
    map.items.push_back({Value::Kind::kString, std::move(text), row.line, name});
  }

  FileReading& reading_;
  bool is_sheet_;
  DataTable::Row header_;
  std::size_t first_line_ = 0;
  std::vector<std::string> names_;
};

class CsvRecords : public Records {
 public:
  CsvRecords(LineReader& lines, char separator, LogColumns columns)
      : columns_(std::move(columns)),
        rows_(lines, columns_.width() == 1 ? CsvRows::kNoSeparator : separator) {}

  bool read(bool may_wait, std::deque<Record>& records) override {
    for (const std::size_t before = records.size(); records.size() == before;) {
      std::optional<CsvRows::Result> next = rows_.next(may_wait);
      if (!next) return !rows_.has_ended();
      if (next->error.empty()) {
        columns_.add(next->row, records);
      } else {
        records.push_back({.line = next->row.line, .error = std::move(next->error)});
      }
    }
    return true;
  }

  bool is_table() const override { return true; }

 private:
  LogColumns columns_;
  CsvRows rows_;
};

class SheetRecords : public Records {
 public:
  SheetRecords(DataTable sheet, const LogOptions& options, FileReading& reading)
      : sheet_(std::move(sheet)), columns_(sheet_, options, reading) {}

  bool read(bool /*may_wait*/, std::deque<Record>& records) override {
    for (const std::size_t before = records.size(); records.size() == before;) {
      if (taken_ == sheet_.rows.size()) return false;
      columns_.add(sheet_.rows[taken_++], records);
    }
    return true;
  }

  bool is_table() const override { return true; }

 private:
  DataTable sheet_;
  LogColumns columns_;
  std::size_t taken_ = 0;
};

// A file that is UTF-8 but for some rows is not, so that only those rows fail.
bool is_in_another_encoding(std::string start) {
  try {
    return !convert_to_utf8(start, "").encoding.empty();
  } catch (const Error&) {
    return false;
  }
}

std::size_t choose_sheet(const std::vector<DataTable>& sheets, FileReading& reading) {
  if (!reading.options.sheet.empty()) return find_sheet(sheets, reading);
  std::vector<std::size_t> visible;
  std::vector<std::size_t> logs;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < sheets.size(); ++i) {
    if (sheets[i].is_hidden || sheets[i].rows.empty()) continue;
    visible.push_back(i);
    names.push_back(sheets[i].sheet);
    if (find_log_header(sheets[i], reading.options.text_column)) logs.push_back(i);
  }
  if (visible.size() <= 1) return visible.empty() ? 0 : visible[0];
  if (logs.size() != 1) {
    fail("{}: {} of its sheets {} has a column of texts; choose one with --sheet", reading.source.file,
         logs.empty() ? "none" : "more than one", quoted_list(names));
  }
  return logs[0];
}

}  // namespace

std::unique_ptr<Records> open_csv(LineReader& lines, const LogOptions& options, FileReading& reading) {
  const std::string& given = options.names.text_column;
  const std::string start = with_line_feeds(lines.peek());
  const char separator = find_separator(start, [&](const DataTable& sample) {
    const std::optional<std::size_t> header = find_log_header(sample, given);
    return header && sample.rows[*header].cells.size() > 1;
  });
  DataTable sample = sample_csv(start, separator);
  const bool is_declared = declared_separator(start).has_value();
  if (is_declared && !sample.rows.empty()) sample.rows.erase(sample.rows.begin());
  if (!is_declared && !has_extension(lines.name(), {".csv", ".tsv"}) &&
      !looks_like_table(sample, start, separator, given))
    return nullptr;
  if (!is_valid_utf8(start) && is_in_another_encoding(start)) {
    reading.note_conversion(lines.convert_rest());
    return open_csv(lines, options, reading);
  }
  // What comes before a header may come alone.
  if (sample.rows.empty() && is_declared && start.size() < 100 && lines.wait_for_more())
    return open_csv(lines, options, reading);
  LogColumns columns(sample, options, reading);
  reading.source.format = csv_format(columns.width() == 1 ? ',' : separator);
  return std::make_unique<CsvRecords>(lines, separator, std::move(columns));
}

std::unique_ptr<Records> open_sheet(std::string_view workbook, const LogOptions& options,
                                    FileReading& reading) {
  std::vector<DataTable> sheets = parse_workbook(workbook, reading.source.file);
  DataTable& sheet = sheets.at(choose_sheet(sheets, reading));
  reading.source.format = fmt::format("xlsx (sheet '{}')", excerpt(sheet.sheet));
  for (const std::size_t line : sheet.error_lines) reading.note(kCellErrorNote, line);
  return std::make_unique<SheetRecords>(std::move(sheet), options, reading);
}

}  // namespace turnout::data
