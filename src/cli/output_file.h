#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace turnout::cli {

// Throws, before any long work, if the file that `option` names cannot be written, is one of the inputs
// under any name, or would be read with an input folder.
void check_output(std::string_view option, const std::string& output, std::span<const std::string> inputs);

// The same for a table or a page, which must also not be named like data or a router: in
// `--report a.jsonl b.jsonl` its name was forgotten. `example` is a good name, and a file with its
// extension is refused only if it holds examples.
void check_report(std::string_view option, const std::string& output, std::span<const std::string> inputs,
                  std::string_view example);

// The same for the router that -o names, which must also not replace a file named like data.
void check_router_output(const std::string& output, std::span<const std::string> inputs);

// In one step: after a failure, what was there is whole.
void replace_file(const std::filesystem::path& file, std::string_view contents);

}  // namespace turnout::cli
