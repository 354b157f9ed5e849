#include "data/request_reader.h"

#include <string_view>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/row.h"

namespace turnout::data {
namespace {

// These take a line that is trimmed and not empty.

bool starts_with_key(std::string_view line) {
  const std::string_view rest = trim(line.substr(1));
  return line.starts_with('{') && (rest.starts_with('"') || rest.starts_with('\''));
}

// "{name} wants a refund"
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
