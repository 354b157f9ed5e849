// What the command line asked for, in plain structs, and the functions that do it. They throw on failure.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "turnout/embedder.h"
#include "turnout/router.h"

namespace turnout::cli {

// The texts come first, then the file's lines.
struct Input {
  std::vector<std::string> texts;
  std::string file;
};

struct TrainCommand {
  std::vector<std::string> data;
  std::vector<std::string> validation;
  std::string output;
  std::map<std::string, double> min_confidence;  // by route
  TrainOptions training;
  SaveOptions saving;
};

struct RouteCommand {
  std::string router;
  LoadOptions loading;
  Input input;
  RouteOptions
      routing;  // `allow` and `deny` as they were written: only the router can tell a list from a name
  std::optional<int> top_k;
  bool json = false;
};

struct EvalCommand {
  std::string router;
  LoadOptions loading;
  std::vector<std::string> data;
  RouteOptions routing;
  std::string errors;  // a file to write, or empty
  bool json = false;
};

struct EmbedCommand {
  EmbedOptions embedding;
  Input input;
};

// --help and --version.
struct PrintCommand {
  std::string text;
};

struct CommandLine {
  std::variant<PrintCommand, TrainCommand, RouteCommand, EvalCommand, EmbedCommand> command;
  int threads = 0;
  bool quiet = false;
};

// Takes the arguments after the program's name. Throws a UsageError.
CommandLine parse_command_line(std::vector<std::string> arguments);

void run(const TrainCommand& command, const Runtime& runtime);
void run(const RouteCommand& command, const Runtime& runtime);
void run(const EvalCommand& command, const Runtime& runtime);
void run(const EmbedCommand& command, const Runtime& runtime);
void run(const PrintCommand& command, const Runtime& runtime);

}  // namespace turnout::cli
