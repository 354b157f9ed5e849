#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/output_file.h"
#include "turnout/comparison.h"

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

// A key is a method's setting, or one of: method, model, layers, max-tokens, precision, calibration, routes,
// examples, llm-model.
using ContenderKeys = std::map<std::string, std::string>;

struct ContenderFlags {
  ContenderKeys fixed;
  std::vector<std::pair<std::string, std::vector<std::string>>> sweeps;  // crossed with one another
  std::vector<ContenderKeys> extras;                                     // each over the fixed choices
};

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

constexpr std::size_t kMaxContenders = 1000;
constexpr std::array<std::string_view, 8> kCommonKeys{"method",    "model",       "layers", "max-tokens",
                                                      "precision", "calibration", "routes", "examples"};

bool applies(const std::string& key, const ContenderKeys& choices) {
  const bool is_llm = choices.at("method") == kLlmMethod;
  if (key == "llm-model") return is_llm;
  if (std::ranges::find(kCommonKeys, key) != kCommonKeys.end())
    return !is_llm || key == "method" || key == "routes" || key == "examples";
  const std::vector<std::string> settings = method_settings(choices.at("method"));
  return std::ranges::find(settings, key) != settings.end();
}

void choose(const std::string& key, const std::string& value, Contender& contender) {
  TrainOptions& training = contender.training;
  if (key == "method") {
    training.method = value;
  } else if (key == "model" || key == "llm-model") {
    training.model = value;
  } else if (key == "layers") {
    training.layers = Flags::whole_number(key, value, 0);
  } else if (key == "max-tokens") {
    training.max_tokens = Flags::whole_number(key, value, 1);
  } else if (key == "precision") {
    training.precision = Flags::is_second(key, value, "int8|f32") ? Precision::kF32 : Precision::kInt8;
  } else if (key == "calibration") {
    training.calibrate = !Flags::is_second(key, value, "fitted|none");
  } else if (key == "routes") {
    contender.routes = Flags::whole_number(key, value, 2);
  } else if (key == "examples") {
    contender.examples = Flags::whole_number(key, value, 1);
  } else {
    training.settings[key] = value;
  }
}

std::vector<ContenderKeys> crossed(const ContenderFlags& entries) {
  std::vector<ContenderKeys> all{entries.fixed};
  std::set<std::string> swept;
  for (const auto& [key, values] : entries.sweeps) {
    if (entries.fixed.contains(key) || !swept.insert(key).second)
      fail<UsageError>("'{}' is given twice; put all its values in one list", excerpt(key));
    if (all.size() * values.size() > kMaxContenders)
      fail<UsageError>("the sweeps make over {} contenders; sweep fewer values", kMaxContenders);
    std::vector<ContenderKeys> wider;
    for (const ContenderKeys& choices : all) {
      for (const std::string& value : values) wider.emplace_back(choices)[key] = value;
    }
    all = std::move(wider);
  }
  return all;
}

std::vector<ContenderKeys> distinct_choices(const ContenderFlags& entries) {
  std::vector<ContenderKeys> all;
  std::set<std::string> unused;
  std::set<std::string> used;
  const auto add = [&](ContenderKeys choices, const ContenderKeys& own) {
    for (const auto& [key, value] : own) choices[key] = value;
    choices.try_emplace("method", "turnout");
    for (const auto& [key, value] : ContenderKeys(choices)) {
      const bool stays = own.contains(key) || applies(key, choices);
      (stays ? used : unused).insert(key);
      if (!stays) choices.erase(key);
    }
    if (std::ranges::find(all, choices) == all.end()) all.push_back(std::move(choices));
  };
  if (!entries.sweeps.empty()) {
    for (const ContenderKeys& choices : crossed(entries)) add(choices, {});
  }
  for (const ContenderKeys& extra : entries.extras) add(entries.fixed, extra);
  for (const std::string& key : unused) {
    if (!used.contains(key))
      fail<UsageError>("none of these methods has the setting '{}'; see `turnout train --help`",
                       excerpt(key));
  }
  return all;
}

// A fixed or swept setting goes to the methods that have it. Throws a UsageError if none has, or for a bad
// value.
std::vector<Contender> contenders_of(const ContenderFlags& entries) {
  const std::vector<ContenderKeys> all = distinct_choices(entries);
  std::vector<Contender> contenders;
  for (const ContenderKeys& choices : all) {
    Contender& contender = contenders.emplace_back();
    for (const auto& choice : choices) {
      const auto& [key, value] = choice;
      choose(key, value, contender);
      const auto differs = [&](const ContenderKeys& other) {
        const auto theirs = other.find(choice.first);
        return theirs == other.end() ? applies(choice.first, other) : theirs->second != choice.second;
      };
      if (key == "method" || std::ranges::any_of(all, differs)) contender.labels.insert(choice);
    }
  }
  return contenders;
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
