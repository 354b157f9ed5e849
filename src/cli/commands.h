// The program's commands, each in a file of its own.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cli/flags.h"
#include "turnout/runtime.h"

namespace turnout::cli {

struct Command {
  const char* name;
  const char* help;
  const char* examples;
  std::function<void(Flags&)> declare;
  std::function<void(const Runtime&)> run;  // once the flags are read; throws on failure
};

// `Arguments` is the plain struct that a command's flags fill.
template <typename Arguments>
Command make_command(const char* name, const char* help, const char* examples,
                     void (*declare)(Flags&, Arguments&), void (*run)(const Arguments&, const Runtime&)) {
  const auto arguments = std::make_shared<Arguments>();
  return {name, help, examples, [=](Flags& flags) { declare(flags, *arguments); },
          [=](const Runtime& runtime) { run(*arguments, runtime); }};
}

Command train_command();
Command route_command();
Command eval_command();
Command label_command();
Command learn_command();
Command export_command();
Command inspect_command();
Command compare_command();
Command diff_command();
Command generate_command();
Command embed_command();
Command serve_command();
Command screen_command();
Command explain_command();
Command migrate_command();

// In the order of the help text.
inline std::vector<Command> commands() {
  return {train_command(),  route_command(),   eval_command(),    label_command(),   learn_command(),
          export_command(), inspect_command(), compare_command(), diff_command(),    generate_command(),
          embed_command(),  serve_command(),   screen_command(),  explain_command(), migrate_command()};
}

}  // namespace turnout::cli
