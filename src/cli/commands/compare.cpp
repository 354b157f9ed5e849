#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/contenders.h"
#include "cli/data_flags.h"
#include "cli/output_file.h"

namespace turnout::cli {
namespace {

constexpr const char* kCompareExamples =
    R"(A KEY is a method's setting, or one of: method, model, layers, max-tokens,
precision, calibration, routes, examples. A setting goes to the methods that have it.
With no --method and no --also, it compares turnout, cosine-centroids, latentgate,
vecstat-cos and normstat.

Examples:
  turnout compare agents.jsonl --report methods.html
  turnout compare train.jsonl --test test.jsonl --method turnout --model small,accurate
  turnout compare train.jsonl --method normstat,vecstat-kl --sweep layers=1,2,4,8,12
  turnout compare train.jsonl --method latentgate --sweep k=8,32,128 --also method=turnout)";

struct CompareCommand {
  std::vector<std::string> data;
  std::vector<std::string> tests;
  ReadOptions reading;
  ContenderFlags entries;
  CompareOptions options;
  std::string report;
  bool per_route = false;
  bool json = false;
};

void add_sweep(std::string_view flag, std::string_view key, std::string_view list, ContenderFlags& entries) {
  const std::vector<std::string_view> values = split(list, ',');
  if (key.empty() || std::ranges::any_of(values, &std::string_view::empty))
    fail<UsageError>("{}: has an empty name or value; see `turnout compare --help`", flag);
  if (values.size() > 1 || key == "method" || flag == "--sweep") {
    entries.sweeps.emplace_back(key, std::vector<std::string>(values.begin(), values.end()));
  } else if (!entries.fixed.emplace(key, list).second) {
    fail<UsageError>("'{}' is given twice; put all its values in one list", excerpt(key));
  }
}

void add_price(Flags& flags, const Spec& spec, double& target) {
  flags.value(spec, [&target, name = spec.name](const std::string& text) {
    target = to_number<double>(text).value_or(-1);
    const bool is_price = target >= 0 && target <= 1e9;
    if (!is_price) fail<UsageError>("{}: cannot be '{}'; give a number such as 0.04", name, excerpt(text));
  });
}

void declare_compare(Flags& flags, CompareCommand& command) {
  ContenderFlags& entries = command.entries;
  const auto add_key = [&](const std::string& key, const char* value, const char* help) {
    flags.value({"--" + key, value, help},
                [&entries, key](const std::string& list) { add_sweep("--" + key, key, list, entries); });
  };
  add_data(flags, command.data);
  flags.repeatable({"--test", "FILE", "A test set; repeatable (default: each seed holds out a fifth)"},
                   command.tests);
  add_read_options(flags, command.reading);
  add_key("method", "A,B", "The methods to compare");
  add_key("model", "A,B", "The models (default: each method's own)");
  add_key("llm-model", "A,B", "The models of the method llm, whose URL is --set url=URL");
  add_key("layers", "N,N", "The deepest layer that may be run");
  add_key("max-tokens", "N,N", "How much of a prompt is read");
  add_key("routes", "N,N", "How many routes each seed draws (default: all)");
  add_key("examples", "N,N", "How many examples a route each seed draws (default: all)");
  add_key("precision", "int8,f32", "The model's arithmetic");
  add_key("calibration", "fitted,none", "none leaves probabilities as the method's paper has them");
  flags.each({"--set", "KEY=VALUE,...", "Fix settings"},
             [&entries](const std::string& list) { parse_settings(list, entries.fixed); });
  flags.each({"--sweep", "KEY=A,B,...", "Try each value; repeatable, and crossed with the lists above"},
             [&entries](std::string_view sweep) {
               const std::size_t equals = sweep.find('=');
               if (equals == std::string_view::npos)
                 fail<UsageError>("--sweep: '{}' has no values; write it like --sweep k=16,64",
                                  excerpt(sweep));
               add_sweep("--sweep", sweep.substr(0, equals), sweep.substr(equals + 1), entries);
             });
  flags.each({"--also", "KEY=VALUE,...", "One more contender, outside the sweeps; repeatable"},
             [&entries](const std::string& list) { parse_settings(list, entries.extras.emplace_back()); });
  flags.number({"--seeds", "N", "How often each contender is trained (default: 3)"}, command.options.seeds, 1,
               100);
  flags.number({"--test-examples", "N", "Test on at most this many examples a route"},
               command.options.test_examples, 1);
  flags.number({"--timed", "N", "How many requests to time for each (default: 50)"}, command.options.timed,
               0);
  add_price(flags, {"--core-price", "PRICE", "Of one core for an hour (default: 0.04)"},
            command.options.core_hour_price);
  add_price(flags, {"--input-price", "PRICE", "Of a million tokens that an LLM reads"},
            command.options.input_token_price);
  add_price(flags, {"--output-price", "PRICE", "Of a million tokens that it writes"},
            command.options.output_token_price);
  flags.switch_on("--per-route", command.per_route, "Print recall by route even if the routes are many");
  flags.switch_on("--json", command.json, "Print all the figures as a line of JSON");
  flags.string({"--report", "FILE.html", "Write a page with tables and plots"}, command.report);
}

ContenderFlags with_default_methods(ContenderFlags entries) {
  const bool has_methods =
      entries.fixed.contains("method") ||
      std::ranges::any_of(entries.sweeps, [](const auto& sweep) { return sweep.first == "method"; });
  if (!has_methods && (entries.extras.empty() || !entries.sweeps.empty()))
    entries.sweeps.insert(
        entries.sweeps.begin(),
        {"method", {"turnout", "cosine-centroids", "latentgate", "vecstat-cos", "normstat"}});
  return entries;
}

// Files are named by their stems, unless two share one.
std::vector<TestSet> read_tests(const std::vector<std::string>& files, const ReadOptions& reading) {
  const auto stem = [](const std::string& file) {
    const std::filesystem::path path = file;
    return (path.has_filename() ? path : path.parent_path()).stem().string();
  };
  std::vector<TestSet> tests;
  tests.reserve(files.size());
  for (const std::string& file : files)
    tests.push_back({std::ranges::count(files, stem(file), stem) > 1 ? file : stem(file),
                     read_held_out({file}, reading).examples});
  return tests;
}

void run_compare(const CompareCommand& command, const Runtime& runtime) {
  CompareOptions options = command.options;
  options.contenders = contenders_of(with_default_methods(command.entries));
  std::vector<std::string> inputs = command.data;
  inputs.insert(inputs.end(), command.tests.begin(), command.tests.end());
  if (!command.report.empty()) check_report("--report", command.report, inputs, "comparison.html");

  const Dataset dataset = read_data(command.data, command.reading);
  for (Contender& contender : options.contenders) contender.training.routes = dataset.routes;
  options.tests = read_tests(command.tests, command.reading);
  const Comparison comparison = compare(dataset.examples, options, runtime);
  write_output(command.json ? to_json(comparison) + '\n' : to_text(comparison, command.per_route));
  for (const std::string& warning : comparison.warnings) write_message(warning);
  const InheritPrivacy privacy(inputs);
  if (!command.report.empty()) replace_file(command.report, to_html(comparison));
}

}  // namespace

Command compare_command() {
  return make_command("compare", "Train and test methods, models and settings side by side", kCompareExamples,
                      declare_compare, run_compare);
}

}  // namespace turnout::cli
