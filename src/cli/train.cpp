#include <utf8proc.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/output_file.h"

namespace turnout::cli {
namespace {

constexpr const char* kExamples =
    R"(Each line of DATA is like {"text": "I was charged twice", "label": "billing"},
or describes a route: {"label": "billing", "description": "Invoices and refunds"}.

Methods and their settings:
  turnout (default)   spelling, courtesies, formulas (each true|false), c
  latentgate          layer, k, grid=true, c, pooling=mean|first|last|max,
                      transform=whiten|pca|scaler|none, probe=linear|mlp, hidden, epochs
  vecstat-kl, vecstat-cos, normstat
                      projections=q+k+v+o+gate+up+down, normalised=true, tau
  avg-mlp, tail-mlp   hidden, epochs
  cosine-examples, cosine-centroids
                      layer, pooling
  llm                 url, model, timeout
All but turnout and llm also take prompt=bare|chat and sink=true.

Examples:
  turnout train agents.jsonl -o agents.turnout
  turnout train agents.jsonl -o agents.turnout --max-error 2% --validate traffic.jsonl
  turnout train tools.jsonl -o tools.turnout --min-confidence delete_account=0.99 --bundle
  turnout train topics.jsonl -o topics.turnout --method latentgate --set layer=4,k=128)";

struct TrainCommand {
  std::vector<std::string> data;
  std::vector<std::string> validation;
  std::string output;
  std::map<std::string, double> min_confidence;  // by route
  TrainOptions training;
  SaveOptions saving;
};

double parse_max_error(std::string_view text) {
  const double rate = parse_share(text).value_or(0);
  if (rate == 0 || rate == 1) {
    fail<UsageError>("--max-error: cannot be '{}'; give a rate above 0 and below 1, such as 0.02 or 2%",
                     excerpt(text));
  }
  return rate;
}

void parse_min_confidence(std::string_view pair, std::map<std::string, double>& by_route) {
  const std::size_t equals = pair.rfind('=');  // the last, since a name may have one
  const bool has_route = equals != std::string_view::npos && equals > 0;
  const std::optional<double> least = has_route ? parse_share(pair.substr(equals + 1)) : std::nullopt;
  if (!least) {
    fail<UsageError>(
        "--min-confidence: cannot be '{}'; give ROUTE=P with P from 0 to 1, such as refunds=0.95",
        excerpt(pair));
  }
  const std::string_view route = pair.substr(0, equals);
  if (!by_route.emplace(route, *least).second) {
    fail<UsageError>("--min-confidence: '{}' is set twice; keep one", excerpt(route));
  }
}

void declare(Flags& flags, TrainCommand& command) {
  TrainOptions& training = command.training;
  add_data(flags, command.data);
  flags.required({"-o,--output", "ROUTER", "The file to write"}, command.output);
  flags.string({"--model", "ID_OR_DIR",
                "An alias, a Hugging Face id or a folder (default: small; for\n"
                "the papers' methods, HuggingFaceTB/SmolLM2-135M-Instruct)"},
               training.model);
  flags.value({"--max-error", "RATE", "The most of routed requests that may go wrong: 0.02 or 2%"},
              [&training](const std::string& rate) { training.max_error = parse_max_error(rate); });
  flags.repeatable({"--validate", "FILE", "Examples to calibrate on, and not to learn; repeatable"},
                   command.validation);
  flags.each({"--min-confidence", "ROUTE=P", "Route there only with this confidence; repeatable"},
             [&command](const std::string& pair) { parse_min_confidence(pair, command.min_confidence); });
  flags.switch_off("--no-early-exit", training.early_exit, "Make a router that always runs all its layers");
  flags.string({"--method", "NAME", "One of the methods below"}, training.method);
  flags.number({"--layers", "N", "The deepest layer that may be run"}, training.layers, 0);
  flags.each({"--set", "KEY=VALUE,...", "Fix the method's own settings"},
             [&training](const std::string& list) { parse_settings(list, training.settings); });
  flags.number({"--max-tokens", "N", "How much of a prompt is read"}, training.max_tokens, 1);
  add_precision(flags, training.precision);
  flags.choice({"--calibration", "fitted|none", "none leaves probabilities as the method's paper has them"},
               [&training] { training.calibrate = false; });
  flags.switch_off("--no-examples", command.saving.examples, "Leave the examples' texts out of the file");
  flags.switch_on("--bundle", command.saving.bundle, "Put the tokenizer and the layers in use into the file");
}

// The command line overrules the data. A misspelt name must not leave the real route unguarded.
void demand_confidence(const std::string& route, double least, Dataset& dataset) {
  const auto described = std::ranges::find(dataset.routes, route, &RouteDetails::name);
  if (described != dataset.routes.end()) {
    described->min_confidence = least;
    return;
  }
  if (std::ranges::none_of(dataset.examples,
                           [&](const Example& example) { return example.route == route; })) {
    fail<UsageError>("--min-confidence: the data has no route '{}'; give one of its labels", excerpt(route));
  }
  dataset.routes.push_back({.name = route, .min_confidence = least});
}

// The same for names that differ only in case, Unicode form or a final full stop.
std::string plain_form(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), &std::free);
  std::string form = folded ? reinterpret_cast<const char*>(folded.get()) : name;
  return form.erase(form.find_last_not_of(". ") + 1);
}

// A slip in one label makes a new route, which nothing else would show.
void warn_of_alike_routes(const std::vector<std::string>& routes) {
  std::map<std::string, std::string_view> by_form;
  for (const std::string& route : routes) {
    const auto [first, is_new] = by_form.emplace(plain_form(route), route);
    if (is_new) continue;
    write_message(
        fmt::format("'{}' and '{}' are two routes; if they are meant as one, write their labels alike",
                    excerpt(first->second), excerpt(route)));
  }
}

std::string line(std::string_view heading, std::string_view text) {
  return fmt::format("{:<9} {}\n", heading, printable(text));
}

std::string describe_method(const RouterInfo& info) {
  std::string settings;
  for (const auto& [key, value] : info.settings) {
    settings += fmt::format("{}{}={}", settings.empty() ? "" : ",", key, value);
  }
  return settings.empty() ? info.method : fmt::format("{} ({})", info.method, settings);
}

std::string describe_accuracy(const RouterInfo& info) {
  std::string text =
      line("accuracy", info.held_out == 0 ? "not measured: the routes have too few examples to hold any out"
                                          : fmt::format("{} on {}", percent(info.held_out_accuracy),
                                                        counted(info.held_out, "held-out example")));
  if (info.validated > 0) {
    text += line("", fmt::format("{} on {}", percent(info.validation_accuracy),
                                 counted(info.validated, "validation example")));
  }
  if (info.held_out_early > 0) {
    text += line("early", fmt::format("{} of the held-out examples leave before the last layer",
                                      percent(info.held_out_early)));
  }
  return text;
}

std::string describe_budget(const ErrorBudget& budget) {
  const std::string promise =
      fmt::format("at most {:g}% of routed requests go wrong", 100 * budget.max_error);
  const std::string rows =
      fmt::format("{} not trained on, {} of no route", counted(budget.rows, "example"), budget.negatives);
  std::string text;
  if (budget.promised) {
    text = line("budget", fmt::format("{}, judging by {}", promise, rows));
  } else {
    text = line("budget", fmt::format("not promised: the data ({}) is too thin or too hard to show that {}",
                                      rows, promise));
    text += line("", "give --validate more examples, or raise --max-error");
  }
  if (budget.rows > budget.negatives) {
    text += line(
        "", fmt::format("it will route about {} of the requests that have a route", percent(budget.routed)));
  }
  if (budget.negatives == 0) {
    text += line(
        "", "any promise leaves out-of-scope requests out; to count them, --validate on some (label: null)");
  }
  return text;
}

std::string describe(const RouterInfo& info) {
  std::string examples = fmt::format("{} of {}", info.examples, counted(info.routes.size(), "route"));
  if (info.negatives > 0) examples += fmt::format(", and {} of no route", info.negatives);
  if (info.truncated > 0) examples += fmt::format("; {} truncated", info.truncated);
  std::string text = line("examples", examples);
  const bool runs_a_model = info.method != kLlmMethod;
  if (runs_a_model)
    text += line("model", fmt::format("{} ({}, {}, up to {})", info.model, counted(info.layers, "layer"),
                                      info.precision == Precision::kInt8 ? "int8" : "f32",
                                      counted(info.max_tokens, "token")));
  text += line("method", describe_method(info));
  if (runs_a_model) text += describe_accuracy(info);
  if (info.budget) text += describe_budget(*info.budget);
  for (const std::string& advice : info.advice) text += line("advice", advice);
  return text;
}

void run(const TrainCommand& command, const Runtime& runtime) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::string> inputs = command.data;
  inputs.insert(inputs.end(), command.validation.begin(), command.validation.end());
  check_router_output(command.output, inputs);
  Dataset dataset = read_dataset({command.data.begin(), command.data.end()});
  for (const auto& [route, least] : command.min_confidence) demand_confidence(route, least, dataset);
  TrainOptions options = command.training;
  options.routes = std::move(dataset.routes);
  options.validation = read_examples({command.validation.begin(), command.validation.end()});
  const Router router = Router::train(dataset.examples, options, runtime);
  router.save(command.output, command.saving);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  write_output(fmt::format(
      "{}saved     {} ({:.1f} MB) after {:.1f} s\n", describe(router.info()), printable(command.output),
      static_cast<double>(std::filesystem::file_size(command.output)) / 1e6, elapsed.count()));
  warn_of_alike_routes(router.info().routes);
}

}  // namespace

Command train_command() {
  return make_command("train", "Fit a router to labelled examples", kExamples, declare, run);
}

}  // namespace turnout::cli
