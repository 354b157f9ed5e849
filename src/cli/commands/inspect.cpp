#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/output_file.h"
#include "turnout/inspection.h"

namespace turnout::cli {
namespace {

constexpr const char* kInspectExamples = R"(Examples:
  turnout inspect agents.turnout
  turnout inspect agents.turnout agents.csv --report router.html
  turnout inspect agents.turnout --traffic requests.jsonl --groups new_routes.jsonl)";

struct InspectCommand {
  std::string router;
  LoadOptions loading;
  std::vector<std::string> data;
  ReadOptions reading;
  InspectOptions inspecting;
  std::string traffic;
  std::size_t traffic_sample = kTrafficSample;
  std::string groups;  // a file to write, or empty
  std::string report;  // likewise
  bool overwrite = false;
  bool json = false;
};

void declare_inspect(Flags& flags, InspectCommand& command) {
  add_router(flags, command.router, command.loading);
  flags.list({"DATA", "", "Labelled examples to check and measure, in place of the router's own examples"},
             command.data);
  flags.switch_on("--json", command.json, "Print everything as a line of JSON");
  flags.string({"--report", "FILE.html", "Write a page with plots"}, command.report);
  flags.number({"--sample", "N", "The most examples to read for the geometry; 1000 by default"},
               command.inspecting.sample, 4);
  flags.number({"--seed", "N", "Chooses the samples"}, command.inspecting.seed, 0);
  flags.switch_off("--no-advice", command.inspecting.advise,
                   "Do not check the examples, which takes most of the time");
  flags.string(
      {"--traffic", "FILE|-", "Unlabelled requests: look for drift, and propose routes for rejected ones"},
      command.traffic);
  flags.number({"--traffic-sample", "N", "The most requests to route; 10000 by default"},
               command.traffic_sample, 1);
  flags.string({"--groups", "FILE.jsonl", "Write the proposed routes as examples for `turnout learn`"},
               command.groups);
  flags.switch_on("--overwrite", command.overwrite, "Replace the file of --groups if it exists");
  add_read_options(flags, command.reading);
}

std::vector<std::string> inputs_of(const InspectCommand& command) {
  std::vector<std::string> inputs = command.data;
  inputs.push_back(command.router);
  if (!command.traffic.empty()) inputs.push_back(command.traffic);
  return inputs;
}

void check_files(const InspectCommand& command) {
  if (command.traffic == "-" && std::ranges::count(command.data, "-") > 0) {
    fail<UsageError>("DATA and --traffic cannot both be standard input; name a file for one");
  }
  const std::vector<std::string> inputs = inputs_of(command);
  if (!command.report.empty()) check_report("--report", command.report, inputs, "report.html");
  if (command.groups.empty()) return;
  if (command.traffic.empty()) fail<UsageError>("--groups: needs requests to group; add --traffic FILE");
  check_output("--groups", command.groups, inputs);
  if (std::filesystem::path(command.groups).extension() != ".jsonl") {
    fail<UsageError>("--groups: writes JSON Lines; give a name such as new_routes.jsonl");
  }
  if (!command.overwrite) check_is_new(command.groups);
}

// With no proposal the file is emptied, so that an earlier run's are not learned in their place.
void write_groups(const std::string& file, std::span<const ProposedRoute> proposals) {
  replace_file(file, to_json_lines(proposals));
  write_message(proposals.empty()
                    ? fmt::format("{}: is empty, since no route is proposed", file)
                    : fmt::format("{}: has {}; check the names and texts, then give it to `turnout learn`",
                                  file, counted(proposals.size(), "proposed route")));
}

std::vector<Example> examples_of(const InspectCommand& command) {
  if (command.data.empty()) return {};
  // The options may name a column that only the traffic has.
  return command.traffic.empty() ? read_labelled(command.data, command.reading)
                                 : read_held_out(command.data, command.reading).examples;
}

void run_inspect(const InspectCommand& command, const Runtime& runtime) {
  check_files(command);
  const Router router = load_router(command.router, command.loading, runtime);
  const std::vector<Example> examples = examples_of(command);
  std::optional<TrafficReport> traffic;
  if (!command.traffic.empty()) {
    traffic = survey(
        router, read_log(command.traffic, command.traffic_sample, command.inspecting.seed, command.reading),
        examples, runtime.progress);
  }
  Inspection inspection = inspect(router, examples, command.inspecting, runtime.progress);
  inspection.traffic = std::move(traffic);
  const InheritPrivacy privacy(inputs_of(command));
  if (!command.groups.empty()) write_groups(command.groups, inspection.traffic->proposals);
  if (!command.report.empty()) {
    const std::string name = std::filesystem::path(command.router).filename();
    replace_file(command.report, to_html(inspection, "Inspection of " + name));
  }
  write_output(command.json ? to_json(inspection) + '\n' : to_text(inspection));
}

}  // namespace

Command inspect_command() {
  return make_command("inspect", "Show what a router is, and what is wrong with its routes", kInspectExamples,
                      declare_inspect, run_inspect);
}

}  // namespace turnout::cli
