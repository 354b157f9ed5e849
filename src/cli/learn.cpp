#include <algorithm>
#include <chrono>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/output_file.h"
#include "turnout/evaluation.h"
#include "turnout/learning.h"

namespace turnout::cli {
namespace {

constexpr const char* kExamples =
    R"(For routers of the methods latentgate, normstat, vecstat-kl and vecstat-cos.

Examples:
  turnout learn topics.turnout corrections.jsonl
  turnout learn topics.turnout new_route.jsonl --remove-route old_route -o next.turnout)";

struct LearnCommand {
  std::string router;
  LoadOptions loading;
  std::vector<std::string> data;
  std::vector<std::string> removed;
  std::string output;
};

void declare(Flags& flags, LearnCommand& command) {
  add_router(flags, command.router, command.loading);
  flags.add({"DATA", "", "Labelled JSON Lines, of known routes or new ones"}, Flags::Count::kList,
            [&command](const std::string& file) { command.data.push_back(file); });
  flags.repeatable({"--remove-route", "ROUTE", "Remove a route and its examples; repeatable"},
                   command.removed);
  flags.string({"-o,--output", "ROUTER", "The file to write (default: ROUTER itself)"}, command.output);
}

// A slip in a label makes a new route, so they are named.
std::string describe_routes(const RouterInfo& before, const RouterInfo& after) {
  std::string text = fmt::format("routes    {}", after.routes.size());
  const char* separator = "; new: ";
  for (const std::string& route : after.routes) {
    if (!std::ranges::binary_search(before.routes, route))
      text += std::exchange(separator, ", ") + excerpt(route);
  }
  return text + '\n';
}

void run(const LearnCommand& command, const Runtime& runtime) {
  if (command.data.empty() && command.removed.empty())
    fail<UsageError>("nothing to learn; give DATA or --remove-route");
  const std::string& output = command.output.empty() ? command.router : command.output;
  check_router_output(output, command.data);
  const Router before = Router::load(command.router, command.loading, runtime);
  Dataset dataset = read_dataset({command.data.begin(), command.data.end()});
  const Lesson lesson{std::move(dataset.examples), std::move(dataset.routes), command.removed};

  const auto start = std::chrono::steady_clock::now();
  const Router after = learn(before, lesson, runtime.progress);
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  std::string text =
      fmt::format("learned   {} in {:.1f} ms", counted(lesson.examples.size() + lesson.routes.size(), "row"),
                  elapsed.count());
  if (!lesson.examples.empty())
    text += fmt::format("; {} of the examples now have their route first",
                        percent(evaluate(after, lesson.examples, runtime.progress).accuracy));
  after.save(output, {.bundle = before.info().bundled});
  write_output(fmt::format("{}\n{}saved     {}\n", text, describe_routes(before.info(), after.info()),
                           printable(output)));
  for (const std::string& advice : after.info().advice) write_message(advice);
  if (before.info().budget)
    write_message(
        "the error budget was set before this change, and is no longer promised; train again to renew it");
}

}  // namespace

Command learn_command() {
  return make_command("learn", "Add examples or routes to a router, or remove routes", kExamples, declare,
                      run);
}

}  // namespace turnout::cli
