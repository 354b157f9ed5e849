#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/output_file.h"
#include "turnout/learning.h"

namespace turnout::cli {
namespace {

constexpr const char* kExportExamples =
    R"(Each example has its id, its origin (training, learned or correction) and any date.

Examples:
  turnout export agents.turnout -o examples.csv
  turnout export agents.turnout --learned --format yaml)";

struct ExportCommand {
  std::string router;
  LoadOptions loading;
  std::string output;
  std::string format;
  bool only_learned = false;
  bool overwrite = false;
};

void declare_export(Flags& flags, ExportCommand& command) {
  add_router(flags, command.router, command.loading);
  flags.string({"-o,--output", "DATA", "The file to write (default: standard output)"}, command.output);
  flags.string({"--format", "csv|yaml|jsonl", "By default that of the file's name, or csv"}, command.format);
  flags.switch_on("--learned", command.only_learned, "Only the examples that it has learned since training");
  flags.switch_on("--overwrite", command.overwrite, "Replace the file if it exists");
}

DataFormat format_of(const ExportCommand& command) {
  const std::string extension = ascii_lowercase(std::filesystem::path(command.output).extension().string());
  const std::string name =
      command.format.empty() ? extension.substr(extension.empty() ? 0 : 1) : command.format;
  if (name == "csv" || name.empty()) return DataFormat::kCsv;
  if (name == "yaml" || name == "yml") return DataFormat::kYaml;
  if (name == "jsonl" || name == "ndjson") return DataFormat::kJsonLines;
  fail<UsageError>("cannot write '{}'; name a .csv, .yaml or .jsonl file, or give one of those as --format",
                   excerpt(name));
}

void run_export(const ExportCommand& command, const Runtime& runtime) {
  const DataFormat format = format_of(command);
  const bool to_file = !command.output.empty() && command.output != "-";
  if (to_file) check_output("--output", command.output, std::array{command.router});
  if (to_file && !command.overwrite) check_is_new(command.output);
  Dataset dataset = export_dataset(Router::load(command.router, command.loading, runtime));
  std::set<std::optional<std::string>> with_examples;
  for (const Example& example : dataset.examples) with_examples.insert(example.route);
  std::erase_if(dataset.routes, [&](const RouteDetails& route) {
    return route == RouteDetails{route.name} && with_examples.contains(route.name);
  });
  if (command.only_learned) {
    const std::pair<std::string, std::string> trained{"origin", "training"};
    std::erase_if(dataset.examples,
                  [&](const Example& example) { return std::ranges::count(example.fields, trained) > 0; });
    dataset.routes.clear();
  }
  const std::string text = to_text(dataset, format);
  if (!to_file) return write_output(text);
  const InheritPrivacy privacy(std::array{command.router});
  replace_file(command.output, text);
  write_output(fmt::format("saved     {} to {}\n", counted(dataset.examples.size(), "example"),
                           printable(command.output)));
}

}  // namespace

Command export_command() {
  return make_command("export", "Give a router's examples and corrections back", kExportExamples,
                      declare_export, run_export);
}

}  // namespace turnout::cli
