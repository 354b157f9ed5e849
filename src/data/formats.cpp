#include "data/formats.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/csv.h"
#include "data/documents.h"
#include "data/encoding.h"
#include "data/labelled_rows.h"
#include "data/row.h"

namespace turnout::data {
namespace {

constexpr std::size_t kTopLines = 30;
constexpr std::string_view kFastTextPrefix = "__label__";

bool has_extension(const std::filesystem::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::find(extensions, ascii_lowercase(file.extension().string())) != extensions.end();
}

// The lines that are not blank, as LineReader gives them.
class Lines {
 public:
  explicit Lines(std::string_view text)
      : rest_(text), ending_(text.find('\n') == std::string_view::npos ? '\r' : '\n') {}

  std::optional<Line> next() {
    while (!rest_.empty()) {
      std::string_view text = rest_.substr(0, rest_.find(ending_));
      rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
      ++number_;
      if (text.starts_with("\uFEFF")) text.remove_prefix(3);
      if (text.ends_with('\r')) text.remove_suffix(1);
      if (!trim(text).empty()) return Line{text, number_, text.size() > kMaxLineBytes};
    }
    return std::nullopt;
  }

 private:
  std::string_view rest_;
  char ending_;
  std::size_t number_ = 0;
};

std::vector<std::string_view> top_lines(std::string_view text) {
  std::vector<std::string_view> top;
  Lines lines(text);
  for (std::optional<Line> line; top.size() < kTopLines && (line = lines.next());) top.push_back(line->text);
  return top;
}

// Not "{name} wants a refund" or "[urgent] help".
bool starts_as_json(std::string_view line) {
  line = trim(line);
  const std::string_view rest = trim(line.substr(line.empty() ? 0 : 1));
  const std::string_view followers = line.starts_with('{') ? "\"'}" : "\"'{[]";
  return (line.starts_with('{') || line.starts_with('[')) &&
         (rest.empty() || followers.find(rest[0]) != std::string_view::npos);
}

// Rather than a route, a tool or a whole document on one line.
bool is_single_row(const Value& map, const ReadOptions& options) {
  const Value* label = map.find("label");
  if (label != nullptr && label->items.empty()) {
    return map.find("examples") == nullptr || has_text_key(map, options) ||
           map.filled("description") != nullptr || map.filled("min_confidence") != nullptr ||
           map.filled("tools") != nullptr;
  }
  return std::ranges::any_of(map.items, &Value::is_scalar) && has_text_key(map, options) &&
         has_label_key(map, options);
}

void read_json_lines(std::string_view text, FileReading& reading) {
  reading.source.format = "JSON Lines";
  RowReader rows(reading);
  Value others{Value::Kind::kList};  // tools, cards or routes, one a line
  Lines lines(text);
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
    } catch (const NoRoutes&) {
      if (documents.size() == 1) throw;
      reading.note("skipped a document that holds no routes", document.line);
    }
  }
}

struct FastTextLine {
  std::set<std::string_view> labels;
  std::string text;
};

FastTextLine parse_fasttext(std::string_view line) {
  FastTextLine parsed;
  while (!(line = trim(line)).empty()) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t\r\v\f"));
    line.remove_prefix(word.size());
    if (word.starts_with(kFastTextPrefix) && word != kFastTextPrefix) {
      parsed.labels.insert(word.substr(kFastTextPrefix.size()));
    } else {
      parsed.text.append(parsed.text.empty() ? "" : " ").append(word);
    }
  }
  return parsed;
}

bool looks_like_fasttext(const std::vector<std::string_view>& top) {
  const auto has_label = [](std::string_view line) {
    return line.find(kFastTextPrefix) != std::string_view::npos && !parse_fasttext(line).labels.empty();
  };
  return 3 * std::ranges::count_if(top, has_label) >= std::ssize(top);
}

void read_fasttext(std::string_view text, FileReading& reading) {
  reading.source.format = "fastText";
  Lines lines(text);
  while (const std::optional<Line> line = lines.next()) {
    auto [labels, words] = parse_fasttext(line->text);
    if (labels.size() != 1) {
      reading.note(
          labels.empty() ? "skipped a line that has no label" : "skipped a line that has several labels",
          line->number);
    } else if (words.empty()) {
      reading.note("skipped a line that has no text", line->number);
    } else {
      const std::string label(*labels.begin());
      reading.add_example(
          {std::move(words), loosely_means_no_route(label) ? std::nullopt : std::optional(label)},
          line->number);
    }
  }
}

// In a folder, a table that is plainly data must not be passed over for its headers alone.
Layout layout_of(const DataTable& table, const FileReading& reading) {
  try {
    return find_layout(table, reading);
  } catch (const NoRoutes& error) {
    if (std::ranges::count_if(table.rows, [](const DataTable::Row& row) { return row.filled() > 1; }) < 2)
      throw;
    throw Error(error.what());
  }
}

void read_csv(std::string_view text, char separator, bool may_guess, FileReading& reading) {
  reading.source.format = separator == '\t'  ? "TSV"
                          : separator == ',' ? "CSV"
                          : separator == ';' ? "CSV (semicolons)"
                                             : fmt::format("CSV (with '{}')", separator);
  const DataTable table = parse_csv(text, separator, reading.source.file);
  const Layout layout = layout_of(table, reading);
  if (layout.is_guessed && !may_guess)
    fail<NoRoutes>("{}: has no header; name the file itself to have it read", reading.source.file);
  if (layout.is_guessed && layout.kind == Layout::Kind::kLabelledRows && layout.texts.empty())
    reading.source.format = "a list of names";
  read_table(table, layout, reading);
}

// The sheet that was asked for; or else those with named columns, of which only one may have examples.
std::vector<const DataTable*> choose_sheets(const std::vector<DataTable>& sheets, FileReading& reading) {
  std::vector<std::string> names;
  names.reserve(sheets.size());
  for (const DataTable& sheet : sheets) names.push_back(sheet.sheet);
  if (const std::string& given = reading.options.sheet; !given.empty()) {
    const std::vector<std::size_t> found = find_name(names, given);
    if (found.empty())
      fail("{}: has no sheet '{}'; give --sheet one of {}", reading.source.file, excerpt(given),
           quoted_list(names));
    reading.used.sheet = given;
    return {&sheets[found[0]]};
  }
  std::vector<const DataTable*> visible;
  std::vector<const DataTable*> named;
  std::vector<const DataTable*> guessed;
  std::size_t with_examples = 0;
  for (const DataTable& sheet : sheets) {
    if (sheet.is_hidden || sheet.rows.empty()) continue;
    visible.push_back(&sheet);
    try {
      const Layout layout = find_layout(sheet, reading);
      const bool has_examples = !layout.texts.empty() || layout.others.contains(Role::kMessages) ||
                                layout.kind == Layout::Kind::kColumnForEachRoute;
      with_examples += has_examples ? 1 : 0;
      if (has_examples || !layout.is_guessed) (layout.is_guessed ? guessed : named).push_back(&sheet);
    } catch (const NoRoutes&) {
      continue;  // notes or a summary
    }
  }
  if (visible.size() <= 1) return {visible.empty() ? sheets.data() : visible[0]};
  named.insert(named.end(), guessed.begin(), guessed.end());
  if (named.empty() || with_examples > 1) {
    fail("{}: {} of its sheets {} {} examples; choose one with --sheet", reading.source.file,
         named.empty() ? "none" : "more than one", quoted_list(names),
         named.empty() ? "has the usual headers for" : "has");
  }
  return named;
}

void read_workbook(std::string_view bytes, FileReading& reading) {
  const std::vector<DataTable> sheets = parse_workbook(bytes, reading.source.file);
  const std::vector<const DataTable*> chosen = choose_sheets(sheets, reading);
  std::vector<std::string> read;
  std::vector<std::string> skipped;
  std::string layouts;
  for (const DataTable& sheet : sheets) {
    if (std::ranges::find(chosen, &sheet) == chosen.end()) {
      if (!sheet.rows.empty()) skipped.push_back(sheet.sheet);
      continue;
    }
    read_table(sheet, layout_of(sheet, reading), reading);
    read.push_back(sheet.sheet);
    layouts += (layouts.empty() ? "" : "; then ") + reading.source.layout;
  }
  reading.source.format = fmt::format("xlsx (sheet{} {})", read.size() > 1 ? "s" : "", quoted_list(read));
  reading.source.layout = layouts;
  if (!skipped.empty())
    reading.note(
        fmt::format("did not read the sheet{} {}", skipped.size() > 1 ? "s" : "", quoted_list(skipped)));
}

void read_text(std::string_view written, bool is_in_folder, FileReading& reading) {
  const std::filesystem::path file = reading.source.file;
  const std::optional<Line> first = Lines(written).next();
  if (!first)
    fail<NoRoutes>(R"({}: has no examples; write one a line, such as {{"text": "...", "label": "..."}})",
                   file.string());
  if (starts_as_json(first->text)) {
    read_json(written, reading);
    return;
  }
  const std::string text = with_line_feeds(written);
  const std::vector<std::string_view> top = top_lines(text);
  const char separator = find_separator(text, reading.options);
  const bool is_table = has_header(text, separator, reading.options);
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
      fail<NoRoutes>("{}: may be a note; name the file itself to have it read", file.string());
  } else if (!is_table && (has_extension(file, {".jsonl", ".ndjson", ".json"}) ||
                           first->text.starts_with('{') || std::ranges::any_of(top, starts_as_json))) {
    read_json_lines(text, reading);  // which names the line that is wrong
  } else {
    read_csv(text, separator, may_guess, reading);
  }
}

}  // namespace

bool is_zip(std::string_view start) {
  return start.starts_with("PK\x03\x04");
}

bool starts_as_json_lines(std::string_view start) {
  if (start.starts_with("\uFEFF")) start.remove_prefix(3);
  Lines lines(start);
  const std::optional<Line> first = lines.next();
  if (!first || !trim(first->text).starts_with('{')) return false;
  const std::optional<Line> second = lines.next();
  // An object that goes on to the next line cannot be followed by a brace, unless it has opened a list.
  const std::string_view line = trim(first->text);
  return !second || (trim(second->text).starts_with('{') && line.find_last_of("[,:") + 1 != line.size()) ||
         (line.ends_with('}') && !trim(second->text).starts_with(',') &&
          !trim(second->text).starts_with('}') && !trim(second->text).starts_with(']'));
}

bool is_named_like_data(const std::filesystem::path& file) {
  return has_extension(file,
                       {".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".csv", ".tsv", ".xlsx", ".xlsm"});
}

void read_contents(std::string bytes, bool is_in_folder, FileReading& reading) {
  if (is_zip(bytes)) {
    read_workbook(bytes, reading);
    return;
  }
  refuse_binary(bytes, reading.source.file);
  const std::string encoding = convert_to_utf8(bytes, reading);
  read_text(bytes, is_in_folder, reading);
  std::string& format = reading.source.format;
  if (encoding.empty()) return;
  format = format.ends_with(')') ? fmt::format("{}, {})", format.substr(0, format.size() - 1), encoding)
                                 : fmt::format("{} ({})", format, encoding);
}

Dataset read_bytes(std::string_view bytes, std::string_view name, const ReadOptions& options) {
  std::vector<FileReading> readings;
  read_contents(std::string(bytes), false, readings.emplace_back(printable(name), options));
  check_options_were_used(readings);
  return combine(std::move(readings));
}

}  // namespace turnout::data
