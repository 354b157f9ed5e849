// Tells a file's format from its contents, and reads it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "data/reading.h"

namespace turnout::data {

// read_dataset() for a file that is in memory. It opens no other. `name` is for messages, and its extension
// settles only what the contents leave open.
Dataset read_bytes(std::string_view bytes, std::string_view name, const ReadOptions& options = {});

// The same, before it is combined with other files. Among the files of a folder, a guess needs more to go by.
void read_contents(std::string bytes, bool is_in_folder, FileReading& reading);

// Each of the files, and of the folders' files.
std::vector<FileReading> read_each(const std::vector<std::filesystem::path>& files,
                                   const ReadOptions& options);

// Throws if files were read, and held only routes.
void require_examples(const Dataset& dataset);

bool is_zip(std::string_view start);
bool starts_as_json_lines(std::string_view start);

// Whether its extension is that of a format that we read, other than plain text.
bool is_named_like_data(const std::filesystem::path& file);

}  // namespace turnout::data
