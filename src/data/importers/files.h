// What the names of files say, and which files of a folder count.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace turnout::data {

// Looks past what compressing and rotating add, as in "log.csv.2.gz" and "log.csv-20260101".
bool has_extension(const std::filesystem::path& file, std::initializer_list<std::string_view> extensions);

// Whether its extension is that of a format that we read, other than plain text.
bool is_named_like_data(const std::filesystem::path& file);

// Whether the path is a folder's, and not standard input's "-".
bool is_folder(const std::filesystem::path& path);

// The files of a folder and its subfolders, in order of name and without hidden ones. Throws if it has none.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

// Why a file of a folder is not even opened, or an empty text.
std::string_view why_passed_over(const std::filesystem::path& file);

// What an error about `file` says after its place.
std::string_view cause_in(std::string_view message, std::string_view file);

}  // namespace turnout::data
