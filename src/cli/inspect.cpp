#include <filesystem>

#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/output_file.h"
#include "turnout/inspection.h"

namespace turnout::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  turnout inspect agents.turnout
  turnout inspect agents.turnout test.jsonl --report geometry.html)";

struct InspectCommand {
  std::string router;
  LoadOptions loading;
  std::vector<std::string> data;
  InspectOptions inspecting;
  std::string report;  // a file to write, or empty
  bool json = false;
};

void declare(Flags& flags, InspectCommand& command) {
  add_router(flags, command.router, command.loading);
  flags.add({"DATA", "", "Labelled JSON Lines to measure on, in place of the router's own examples"},
            Flags::Count::kList, [&command](const std::string& file) { command.data.push_back(file); });
  flags.switch_on("--json", command.json, "Print everything as a line of JSON");
  flags.string({"--report", "FILE.html", "Write a page with plots"}, command.report);
  flags.number({"--sample", "N", "The most examples to read; 1000 by default"}, command.inspecting.sample, 4);
  flags.number({"--seed", "N", "Chooses the sample"}, command.inspecting.seed, 0);
}

void run(const InspectCommand& command, const Runtime& runtime) {
  std::vector<std::string> inputs = command.data;
  inputs.push_back(command.router);
  if (!command.report.empty()) check_report("--report", command.report, inputs, "report.html");
  const Router router = Router::load(command.router, command.loading, runtime);
  const std::vector<Example> examples = read_examples({command.data.begin(), command.data.end()});
  const Inspection inspection = inspect(router, examples, command.inspecting, runtime.progress);
  if (!command.report.empty()) {
    const std::string name = std::filesystem::path(command.router).filename();
    replace_file(command.report, to_html(inspection, "Inspection of " + name));
  }
  write_output(command.json ? to_json(inspection) + '\n' : to_text(inspection));
}

}  // namespace

Command inspect_command() {
  return make_command("inspect", "Show what a router is, and the geometry of its routes", kExamples, declare,
                      run);
}

}  // namespace turnout::cli
