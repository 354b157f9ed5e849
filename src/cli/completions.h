// Scripts that make a shell complete the program's commands, options and their values.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::cli {

struct OptionSyntax {
  std::vector<std::string> names;  // "-o" and "--output"; none for an argument that has no flag
  std::string value;               // what help calls it; empty for a switch
  std::string help;
  bool repeats = false;
};

struct CommandSyntax {
  std::string name;
  std::string help;
  std::vector<OptionSyntax> options;
};

inline constexpr const char* kShells = "bash|zsh|fish";

// `options` are those that may come before a command. Throws a UsageError for a shell that is not in kShells.
std::string completion_script(std::string_view shell, std::span<const OptionSyntax> options,
                              std::span<const CommandSyntax> commands);

}  // namespace turnout::cli
