// Tells a file's format from its contents, and reads it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "data/tables/reading.h"

namespace turnout::data {

// read_dataset() for a file that is in memory. It opens no other. `name` is for messages, and its extension
// settles only what the contents leave open.
Dataset read_bytes(std::string_view bytes, std::string_view name, const ReadOptions& options = {});

// Reads one file, before it is combined with others. In a folder, a guess at the format needs more evidence.
void read_contents(std::string bytes, bool is_in_folder, FileReading& reading);

// Reads each file, and each file of each folder.
std::vector<FileReading> read_each(const std::vector<std::filesystem::path>& files,
                                   const ReadOptions& options);

// Throws if an option fits none of the files, as a misspelt one would. It need not fit all of them.
void check_options_were_used(const std::vector<FileReading>& readings);

// Joins the files, settling spellings, parents and each route's details. Throws if they hold nothing.
Dataset combine(std::vector<FileReading> readings);

// Throws if files were read, and held only routes.
void require_examples(const Dataset& dataset);

bool starts_as_json_lines(std::string_view start);

}  // namespace turnout::data
