#include "data/tables/reading.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/limits.h"

namespace turnout::data {

std::string FileReading::where(std::size_t line) const {
  return line == 0 ? source.file : fmt::format("{}:{}", source.file, line);
}

// A label or a header is copied to each of its examples, so a small file could fill the memory.
void FileReading::count_kept(std::size_t bytes) {
  kept_bytes_ += bytes;
  if (kept_bytes_ > kMaxKeptBytes && !is_json_lines)
    fail("{}: its examples are over the limit of {} GB; use JSON Lines", source.file, kMaxKeptBytes >> 30);
}

void FileReading::add_example(Example example, std::size_t line) {
  example.file = source.file;
  example.line = line;
  count_kept(sizeof(Example) + example.file.size() + (example.route ? example.route->size() : 0) +
             (example.request.current_route ? example.request.current_route->size() : 0));
  for (const Message& message : example.request.messages)
    count_kept(sizeof(Message) + message.content.size());
  for (const auto& field : example.fields)
    count_kept(sizeof(field) + field.first.size() + field.second.size());
  for (const ModelOutcome& outcome : example.outcomes) count_kept(sizeof(outcome) + outcome.model.size());
  examples.push_back(std::move(example));
}

void FileReading::add_route(RouteDetails details, std::size_t line) {
  if (!routes.empty() && routes.back().details == details) return;
  count_kept(sizeof(Route) + details.name.size() + details.parent.size() + details.target.size() +
             details.description.size() + details.metadata.size());
  for (const std::string& tool : details.tools) count_kept(sizeof(std::string) + tool.size());
  routes.push_back({std::move(details), line});
}

void FileReading::declare_route(RouteDetails details, std::size_t line) {
  declared.insert(details.name);
  add_route(std::move(details), line);
}

void FileReading::note(std::string_view what, std::size_t line) {
  constexpr std::size_t kMaxNotes = 30;
  auto same = std::ranges::find(notes_, what, &Note::what);
  if (same == notes_.end() && notes_.size() >= kMaxNotes) {
    what = "more was skipped, ignored or merged than is listed here";
    same = std::ranges::find(notes_, what, &Note::what);
  }
  if (same == notes_.end()) {
    notes_.push_back({std::string(what), line});
  } else {
    ++same->count;
  }
}

void FileReading::note_ignored(const Value& entry) {
  note(fmt::format("ignored the key '{}'", excerpt(entry.key)), entry.line);
}

void FileReading::note_conversion(const Conversion& conversion) {
  if (!conversion.encoding.empty()) encoding = conversion.encoding;
  if (conversion.line == 0) return;
  note(fmt::format("is not UTF-8, and was read as {}; check that '{}' looks right", encoding,
                   conversion.sample),
       conversion.line);
}

void FileReading::note_unlabelled(std::size_t line) {
  has_unlabelled = true;
  note("skipped a row whose label is not filled in", line);
}

std::vector<std::string> FileReading::notes() const {
  std::vector<std::string> sentences;
  for (const auto& [what, line, count] : notes_) {
    if (line == 0) {
      sentences.push_back(what);
    } else if (count == 1) {
      sentences.push_back(fmt::format("{} (line {})", what, line));
    } else {
      sentences.push_back(fmt::format("{} ({} times, first on line {})", what, count, line));
    }
  }
  return sentences;
}

std::string format_with(std::string format, std::string_view encoding, bool is_gzip) {
  for (const std::string_view remark : {encoding, std::string_view(is_gzip ? "gzip" : "")}) {
    if (remark.empty()) continue;
    format = format.ends_with(')') ? fmt::format("{}, {})", format.substr(0, format.size() - 1), remark)
                                   : fmt::format("{} ({})", format, remark);
  }
  return format;
}

void add_field(std::string_view name, std::string_view value, Example& example) {
  // A longer value names no group, and a column of documents would double what a data set takes.
  constexpr std::size_t kMaxFieldBytes = 256;
  if (!trim(value).empty()) example.fields.emplace_back(name, utf8_prefix(trim(value), kMaxFieldBytes));
}

}  // namespace turnout::data
