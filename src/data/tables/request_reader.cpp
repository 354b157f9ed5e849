#include "data/tables/request_reader.h"

#include <algorithm>
#include <string_view>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/tables/row.h"

namespace turnout::data {
namespace {

// These take a line that is trimmed and not empty.

bool starts_with_key(std::string_view line) {
  const std::string_view rest = trim(line.substr(1));
  return line.starts_with('{') && (rest.starts_with('"') || rest.starts_with('\''));
}

// Whether the line starts as "{name} wants a refund" does.
bool starts_with_placeholder(std::string_view line) {
  const std::size_t mark = line.find_first_of("}:\"'");
  return mark != std::string_view::npos && line[mark] == '}' && !line.ends_with('}');
}

// Whether an input that opens with this line is JSON, whole or broken.
bool opens_json(std::string_view line) {
  if (line.starts_with('{')) return !starts_with_placeholder(line);
  if (line.starts_with('[')) {
    const std::string_view rest = trim(line.substr(1));
    return rest.empty() || rest == "]" || rest.starts_with('{') || rest.starts_with('"');
  }
  const bool lost_its_start = line.ends_with('}') && line.find('"') != std::string_view::npos &&
                              line.find('{') == std::string_view::npos;
  return lost_its_start;
}

// Whether the line is two or more names of columns, one of them ours.
bool is_table_header(std::string_view line) {
  constexpr std::string_view kSeparators = ",;\t";
  if (line.find_first_of(kSeparators) == std::string_view::npos) return false;
  bool names_our_column = false;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(kSeparators), line.size());
    std::string_view column = trim(line.substr(0, end));
    if (column.size() >= 2 && column.starts_with('"')) column = column.substr(1, column.size() - 2);
    if (column.find(' ') != std::string_view::npos) return false;  // a sentence
    names_our_column |= column == "text" || column == "Text" || column == "label" || column == "Label";
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return names_our_column;
}

void refuse_table(std::string_view name, std::string_view first_line) {
  if (first_line.starts_with('{')) return;
  if (name.ends_with(".csv") || name.ends_with(".tsv") || is_table_header(first_line))
    fail("{}: is a CSV or TSV table; convert it to JSON Lines: {}", name, kRowAdvice);
}

}  // namespace

RequestReader::RequestReader(const std::filesystem::path& path) : lines_(path) {
  const std::filesystem::path extension = path.extension();
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") format_ = Format::kJsonLines;
}

std::optional<RequestRow> RequestReader::next() {
  const std::optional<Line> line = lines_.next();
  if (!line) return std::nullopt;
  const std::string_view content = trim(line->text);
  if (format_ == Format::kUnknown && !content.empty()) {
    format_ = opens_json(content) ? Format::kJsonLines : Format::kPlain;
    if (format_ == Format::kPlain) refuse_table(lines_.name(), content);
  }

  RequestRow row{{}, fmt::format("{}:{}", lines_.name(), line->number), line->number};
  try {
    check_length(*line, row.where);
    if (content.empty()) {
      row.request = "";
    } else if (format_ == Format::kJsonLines || starts_with_key(content)) {
      row.request = parse_request_row(line->text, row.where);
    } else {
      row.request = std::string(line->text);
    }
  } catch (const Error& error) {
    row.error = error.what();
  }
  return row;
}

}  // namespace turnout::data
