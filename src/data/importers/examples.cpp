#include "turnout/examples.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/files.h"
#include "data/importers/formats.h"
#include "data/syntax/encoding.h"
#include "data/syntax/limits.h"
#include "data/syntax/line_reader.h"

namespace turnout::data {
namespace {

namespace fs = std::filesystem;

// Gives up early on what is not data, which may be a model's weights or have no end.
std::string read_whole(LineReader& input) {
  constexpr std::size_t kStartBytes = 1024;
  std::string bytes;
  std::size_t line_start = 0;
  bool is_json_lines = false;
  for (std::size_t before = 0; input.append_to(bytes); before = bytes.size()) {
    if (before < kStartBytes && bytes.size() >= kStartBytes && !is_zip(bytes))
      refuse_binary(bytes, input.name());
    const std::size_t ending = std::string_view(bytes).substr(before).find_last_of("\n\r");
    if (ending != std::string_view::npos) line_start = before + ending + 1;
    if (bytes.size() - line_start > kMaxLineBytes + kStartBytes)
      check_length({.text = {}, .too_long = true},
                   fmt::format("{}:{}", input.name(), 1 + std::ranges::count(bytes, '\n')));
    if (is_json_lines || std::max<std::size_t>(bytes.size(), input.size()) <= kMaxFileBytes) continue;
    is_json_lines = starts_as_json_lines(bytes);
    if (!is_json_lines)
      fail("{}: is over the limit of {} MB; split it, or use JSON Lines", input.name(), kMaxFileBytes >> 20);
  }
  return bytes;
}

void read_input(LineReader& input, bool is_in_folder, FileReading& reading) {
  read_contents(read_whole(input), is_in_folder, reading);
  reading.source.format = format_with(reading.source.format, "", input.is_gzip());
}

FileReading read_in_folder(const fs::path& file, const ReadOptions& options) {
  FileReading reading(printable(file.string()), options);
  const auto passed_over = [&](std::string_view why) {
    FileReading nothing(reading.source.file, options);
    nothing.note(fmt::format("passed over: {}", why));
    return nothing;
  };
  if (const std::string_view why = why_passed_over(file); !why.empty()) return passed_over(why);
  LineReader input(file);
  try {
    read_input(input, true, reading);
  } catch (const NotData& error) {
    return passed_over(cause_in(error.what(), reading.source.file));
  } catch (const Error& error) {
    if (is_named_like_data(file) || !reading.examples.empty()) throw;
    return passed_over(cause_in(error.what(), reading.source.file));
  }
  return reading;
}

}  // namespace

std::vector<FileReading> read_each(const std::vector<fs::path>& files, const ReadOptions& options) {
  std::vector<FileReading> readings;
  for (const fs::path& path : files) {
    if (is_folder(path)) {
      for (const fs::path& file : files_in(path)) readings.push_back(read_in_folder(file, options));
    } else {
      LineReader input(path);
      read_input(input, false, readings.emplace_back(input.name(), options));
    }
  }
  return readings;
}

void require_examples(const Dataset& dataset) {
  if (dataset.examples.empty() && !dataset.sources.empty())
    fail("{}: has no examples, only routes; give texts with their labels", dataset.sources[0].file);
}

}  // namespace turnout::data

namespace turnout {

using namespace data;

Dataset read_dataset(const std::vector<std::filesystem::path>& files, const ReadOptions& options) {
  std::vector<FileReading> readings = read_each(files, options);
  check_options_were_used(readings);
  return combine(std::move(readings));
}

std::vector<Example> read_examples(const std::vector<std::filesystem::path>& files,
                                   const ReadOptions& options) {
  Dataset dataset = read_dataset(files, options);
  require_examples(dataset);
  return std::move(dataset.examples);
}

}  // namespace turnout
