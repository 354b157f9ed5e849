#pragma once

#include <span>
#include <string>
#include <string_view>

namespace turnout::cli {

// Throws, before any long work, if the file that `option` names cannot be written, or is one of the inputs
// under any name.
void check_output(std::string_view option, const std::string& output, std::span<const std::string> inputs);

}  // namespace turnout::cli
