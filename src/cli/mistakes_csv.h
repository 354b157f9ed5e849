#pragma once

#include <filesystem>
#include <span>

#include "turnout/evaluation.h"

namespace turnout::cli {

// Whether it starts as the tables below do.
bool is_mistakes_csv(const std::filesystem::path& file);

// Replaces `file`, in one step, by an RFC 4180 table that is safe to open in a spreadsheet.
void write_mistakes_csv(const std::filesystem::path& file, std::span<const Mistake> mistakes,
                        std::span<const Example> examples);

}  // namespace turnout::cli
