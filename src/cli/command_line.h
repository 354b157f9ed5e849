#pragma once

#include <functional>
#include <string>
#include <vector>

#include "turnout/runtime.h"

namespace turnout::cli {

struct CommandLine {
  std::function<void(const Runtime&)> run;
  int threads = 0;
  bool quiet = false;
};

// Takes the arguments after the program's name. Throws a UsageError.
CommandLine parse_command_line(std::vector<std::string> arguments);

}  // namespace turnout::cli
