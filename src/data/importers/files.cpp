#include "data/importers/files.h"

#include <algorithm>
#include <string>
#include <system_error>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/limits.h"

namespace turnout::data {
namespace {

// Editors and office programs leave these beside a file that is open.
bool is_hidden(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with('~') || name == "__MACOSX" ||
         (name.starts_with('#') && name.ends_with('#'));
}

}  // namespace

bool has_extension(const std::filesystem::path& file, std::initializer_list<std::string_view> extensions) {
  std::string name = ascii_lowercase(file.filename().string());
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  name.erase(name.find_last_not_of("0123456789.-_") + 1);
  return std::ranges::find(extensions, std::filesystem::path(name).extension().string()) != extensions.end();
}

bool is_named_like_data(const std::filesystem::path& file) {
  return has_extension(file,
                       {".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".csv", ".tsv", ".xlsx", ".xlsm"});
}

bool is_folder(const std::filesystem::path& path) {
  std::error_code unknown;
  return path != "-" && std::filesystem::is_directory(path, unknown);
}

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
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
  if (files.empty()) fail("{}: is an empty folder; put the data in it", printable(folder.string()));
  std::sort(files.begin(), files.end());
  return files;
}

std::string_view why_passed_over(const std::filesystem::path& file) {
  if (std::error_code unknown; !std::filesystem::is_regular_file(file, unknown))
    return "is not a regular file";
  // A README may show rows and lists that are not meant as data, and an old copy would double them.
  if (has_extension(file, {".md", ".rst", ".html", ".py", ".ipynb", ".bak", ".orig"}) ||
      ascii_lowercase(file.stem().string()) == "readme")
    return "is not named like data";
  return "";
}

std::string_view cause_in(std::string_view message, std::string_view file) {
  return message.substr(std::min(message.find(": ", file.size()), message.size() - 2) + 2);
}

}  // namespace turnout::data
