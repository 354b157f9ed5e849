// Flags and forms of value that several commands share.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags.h"
#include "turnout/router.h"

namespace turnout::cli {

// The texts come first, then the file's rows.
struct Input {
  std::vector<std::string> texts;
  std::string file;
  ReadOptions reading{};
};

void add_router(Flags& flags, std::string& router, LoadOptions& loading);
void add_data(Flags& flags, std::vector<std::string>& data);
void add_input(Flags& flags, Input& input);
// --text-column and --sheet.
void add_log_options(Flags& flags, ReadOptions& options);
void add_precision(Flags& flags, Precision& target);
void add_no_early_exit(Flags& flags, RouteOptions& routing);
void add_quality(Flags& flags, std::optional<double>& target);

// Says so if the router runs on another engine than it was made on.
Router load_router(const std::string& file, const LoadOptions& loading, const Runtime& runtime);

// Adds the pairs of "KEY=VALUE,...".
void parse_settings(std::string_view list, std::map<std::string, std::string>& settings);
// "0.02" or "2%", from 0 to 1.
std::optional<double> parse_share(std::string_view text);
// The same, but above 0. Its error starts with `where`.
double parse_quality(std::string_view text, std::string_view where);

}  // namespace turnout::cli
