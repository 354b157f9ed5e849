// Reads fastText's format, in which a word such as __label__billing labels its line.
#include <algorithm>
#include <set>

#include "base/utf8.h"
#include "data/importers/importers.h"
#include "data/syntax/line_reader.h"

namespace turnout::data {
namespace {

constexpr std::string_view kFastTextPrefix = "__label__";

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

}  // namespace

bool looks_like_fasttext(const std::vector<std::string_view>& top) {
  const auto has_label = [](std::string_view line) {
    return line.find(kFastTextPrefix) != std::string_view::npos && !parse_fasttext(line).labels.empty();
  };
  return 3 * std::ranges::count_if(top, has_label) >= std::ssize(top);
}

void read_fasttext(std::string_view text, FileReading& reading) {
  reading.source.format = "fastText";
  NonBlankLines lines(text);
  while (const std::optional<Line> line = lines.next()) {
    auto [labels, words] = parse_fasttext(line->text);
    if (labels.size() != 1) {
      reading.note(
          labels.empty() ? "skipped a line that has no label" : "skipped a line that has several labels",
          line->number);
    } else if (words.empty()) {
      reading.note("skipped a line that has no text", line->number);
    } else {
      reading.add_example({std::move(words), route_named(std::string(*labels.begin()))}, line->number);
    }
  }
}

}  // namespace turnout::data
