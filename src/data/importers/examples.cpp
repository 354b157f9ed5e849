#include "turnout/examples.h"

#include <algorithm>
#include <set>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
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

// Editors and office programs leave these beside a file that is open.
bool is_hidden(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with('~') || name == "__MACOSX" ||
         (name.starts_with('#') && name.ends_with('#'));
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  std::size_t entries = 0;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (++entries > kMaxFolderEntries)
      fail("{}: holds over {} files, the limit; name a smaller folder", printable(folder.string()),
           kMaxFolderEntries);
    std::error_code unknown;
    if (is_hidden(entry->path())) {
      entry.disable_recursion_pending();
    } else if (!fs::is_directory(entry->symlink_status(unknown))) {
      files.push_back(entry->path());
    }
  }
  if (error)
    fail("{}: cannot list all of it: {}; check the permissions", printable(folder.string()),
         ascii_lowercase(error.message()));
  std::sort(files.begin(), files.end());
  return files;
}

// A README may show rows and lists that are not meant as data, and an old copy would double them.
bool is_documentation_or_backup(const fs::path& file) {
  static const std::set<std::string> extensions = {".md", ".rst", ".html", ".py", ".ipynb", ".bak", ".orig"};
  return extensions.contains(ascii_lowercase(file.extension().string())) ||
         ascii_lowercase(file.stem().string()) == "readme";
}

FileReading read_in_folder(const fs::path& file, const ReadOptions& options) {
  FileReading reading(printable(file.string()), options);
  const auto passed_over = [&](std::string_view why) {
    FileReading nothing(reading.source.file, options);
    nothing.note(fmt::format("passed over: {}", why));
    return nothing;
  };
  const auto cause = [&](std::string_view message) {
    return message.substr(std::min(message.find(": ", reading.source.file.size()), message.size() - 2) + 2);
  };
  if (std::error_code unknown; !fs::is_regular_file(file, unknown))
    return passed_over("is not a regular file");
  if (is_documentation_or_backup(file)) return passed_over("is not named like data");
  LineReader input(file);
  try {
    read_contents(read_whole(input), true, reading);
  } catch (const NotData& error) {
    return passed_over(cause(error.what()));
  } catch (const Error& error) {
    if (is_named_like_data(file) || !reading.examples.empty()) throw;
    return passed_over(cause(error.what()));
  }
  return reading;
}

}  // namespace

std::vector<FileReading> read_each(const std::vector<fs::path>& files, const ReadOptions& options) {
  std::vector<FileReading> readings;
  for (const fs::path& path : files) {
    if (std::error_code unknown; path != "-" && fs::is_directory(path, unknown)) {
      const std::vector<fs::path> inside = files_in(path);
      if (inside.empty()) fail("{}: is an empty folder; put the data in it", printable(path.string()));
      for (const fs::path& file : inside) readings.push_back(read_in_folder(file, options));
    } else {
      LineReader input(path);
      read_contents(read_whole(input), false, readings.emplace_back(input.name(), options));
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
