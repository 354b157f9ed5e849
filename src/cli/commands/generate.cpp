#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/llm_flags.h"
#include "cli/output_file.h"

namespace turnout::cli {
namespace {

constexpr const char* kGenerateExamples =
    R"(ROUTES is in any format that train reads, such as a routes.yaml or a list of tools. Its examples
are seeds, which are shown to the model and never written. The output is JSON Lines.
Run the same command again to go on where it stopped.

Examples:
  turnout generate routes.jsonl -o train.jsonl --llm-url http://127.0.0.1:8080/v1 --llm-model local
  turnout generate routes.jsonl -o train.jsonl --test test.jsonl --count 30 --llm-url URL --llm-model NAME)";

struct GenerateCommand {
  std::vector<std::string> routes;
  std::string output;
  std::string test;
  std::optional<int> test_count;
  ReadOptions reading;
  GenerateOptions options;
};

void declare_generate(Flags& flags, GenerateCommand& command) {
  flags.list({"ROUTES", "", "Files or folders of descriptions and seed examples"}, command.routes,
             Flags::Count::kRequiredList);
  flags.required({"-o,--output", "DATA", "The file of training examples to write or complete"},
                 command.output);
  flags.string({"--test", "FILE", "The same for reworded test examples"}, command.test);
  flags.number({"--count", "N", "Training examples for each route (default: 50)"}, command.options.examples,
               1);
  flags.number({"--test-count", "N", "Test examples for each route (default: 20)"}, command.test_count, 1);
  add_read_options(flags, command.reading);
  add_llm_flags(flags, command.options.llm, true);
}

std::string describe(std::string_view heading, const GenerateReport::File& file, const std::string& path) {
  return fmt::format("{:<9} {} in {}, {} of them new\n", heading,
                     counted(file.found + file.added, "model-written example"), printable(path), file.added);
}

std::string describe(const GenerateReport& report, const GenerateCommand& command) {
  std::string text =
      fmt::format("routes    {}\n", report.routes) + describe("training", report.training, command.output);
  if (!command.test.empty()) text += describe("test", report.test, command.test);
  text += fmt::format("dropped   {}\ncalls     {}", counted(report.duplicates, "duplicate"), report.calls);
  if (report.usage)
    text += fmt::format(", with {} tokens in and {} out", report.usage->input, report.usage->output);
  return text + '\n';
}

void fail_if_short(const GenerateReport::File& file, const std::string& path) {
  if (file.short_routes.empty()) return;
  fail("{}: the model gave too few distinct examples for {}, first '{}'; run again, or ask for fewer",
       printable(path), counted(file.short_routes.size(), "route"), excerpt(file.short_routes[0]));
}

void run_generate(const GenerateCommand& command, const Runtime& runtime) {
  if (command.test_count && command.test.empty()) fail<UsageError>("--test-count: needs --test FILE; add it");
  check_output("-o", command.output, command.routes);
  if (!command.test.empty()) check_output("--test", command.test, command.routes);
  GenerateOptions options = command.options;
  options.output = command.output;
  options.test_output = command.test;
  options.test_examples = command.test_count.value_or(options.test_examples);

  const Dataset dataset = read_data(command.routes, command.reading);
  warn_of_alike_routes(dataset);
  const InheritPrivacy privacy(command.routes);
  const GenerateReport report = generate_examples(dataset, options, runtime.progress);
  write_output(describe(report, command));
  const auto has_settings = [](const RouteDetails& route) {
    return route.min_confidence > 0 || !route.parent.empty() || !route.target.empty() ||
           !route.metadata.empty();
  };
  if (std::ranges::any_of(dataset.routes, has_settings)) {
    write_message(
        "the examples do not carry the routes' min_confidence, parent, target or metadata; train on ROUTES "
        "as well to keep them");
  }
  fail_if_short(report.training, command.output);
  fail_if_short(report.test, command.test);
}

}  // namespace

Command generate_command() {
  return make_command("generate", "Have an LLM write examples from descriptions", kGenerateExamples,
                      declare_generate, run_generate);
}

}  // namespace turnout::cli
