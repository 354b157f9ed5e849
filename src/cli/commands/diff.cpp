#include <array>
#include <optional>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/gates.h"
#include "cli/llm_flags.h"
#include "turnout/difference.h"

namespace turnout::cli {
namespace {

constexpr const char* kDiffExamples = R"(Examples:
  turnout diff old.turnout new.turnout --input traffic.jsonl
  turnout diff old.turnout new.turnout --input test.csv --max-changed 2%
  turnout diff their_log.jsonl new.turnout --json)";

struct DiffCommand {
  std::string before;
  std::string after;
  std::string input;
  ReadOptions reading;
  LoadOptions loading;
  RouteOptions routing;
  std::optional<double> max_changed;
  std::size_t listed = 50;
  bool json = false;
};

void declare_diff(Flags& flags, DiffCommand& command) {
  flags.required({"OLD", "", "A router, or any router's logged decisions"}, command.before);
  flags.required({"NEW", "", "A router"}, command.after);
  flags.string({"--input", "FILE|-", "The requests, with labels or without; by default those of the log"},
               command.input);
  flags.switch_on("--json", command.json, "Print every change, as one line of JSON");
  flags.number({"--list", "N", "The most moves and requests to list; 50 by default"}, command.listed, 0);
  add_change_gate(flags, command.max_changed);
  add_read_options(flags, command.reading);
  flags.string({"--model", "DIR", "Where the routers' model is, if it has moved"}, command.loading.model);
  add_no_early_exit(flags, command.routing);
  add_llm_flags(flags, command.loading.llm);
}

void run_diff(const DiffCommand& command, const Runtime& runtime) {
  if (command.before == "-" && command.input == "-") {
    fail<UsageError>("OLD and --input cannot both be standard input; name a file for one");
  }
  std::optional<DecisionLog> log;
  if (!is_router_file(command.before)) {
    // The columns that the user names are those of the file that gives the requests.
    log = read_decision_log(command.before, command.input.empty() ? command.reading : ReadOptions());
  }
  if (command.input.empty() && !(log && log->has_texts)) {
    fail<UsageError>("{}: {}; name the requests with --input FILE", printable(command.before),
                     log ? "has decisions but no texts" : "is a router, not a log");
  }
  const Replay replay = command.input.empty() ? log->replay : read_replay(command.input, command.reading);
  const auto load = [&](const std::string& file) {
    return load_router(
        file, load_options_for(file, std::array{command.before, command.after}, command.loading), runtime);
  };
  const Router after = load(command.after);
  Choices before;
  if (log) {
    before = command.input.empty() ? log->choices : choices_of(*log, replay);
  } else {
    before = choices_of(load(command.before), replay, command.routing, runtime.progress);
  }
  const Difference difference =
      diff(replay, before, choices_of(after, replay, command.routing, runtime.progress));
  write_output(command.json ? to_json(difference) + '\n' : to_text(difference, command.listed));
  enforce(command.max_changed, difference);
}

}  // namespace

Command diff_command() {
  return make_command("diff", "List the requests that two routers send to different routes", kDiffExamples,
                      declare_diff, run_diff);
}

}  // namespace turnout::cli
