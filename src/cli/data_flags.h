// How every command reads DATA.
#pragma once

#include <string>
#include <vector>

#include "cli/flags.h"
#include "turnout/examples.h"

namespace turnout::cli {

// --text-column, --label-column and --sheet.
void add_read_options(Flags& flags, ReadOptions& options);

// read_dataset() and read_examples(), which also say on standard error what was skipped.
Dataset read_data(const std::vector<std::string>& files, const ReadOptions& options);
std::vector<Example> read_labelled(const std::vector<std::string>& files, const ReadOptions& options);

}  // namespace turnout::cli
