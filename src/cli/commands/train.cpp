#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <span>
#include <utility>

#include "base/fail.h"
#include "base/file_lock.h"
#include "base/phrases.h"
#include "base/safetensors.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/new_labels.h"
#include "cli/output_file.h"
#include "cli/training_scores.h"
#include "turnout/activations.h"
#include "turnout/learning.h"
#include "turnout/outcomes.h"

namespace turnout::cli {
namespace {

constexpr const char* kTrainExamples =
    R"(DATA is a table with columns such as text and label, JSON Lines like
{"text": "I was charged twice", "label": "billing"}, a routes.yaml, a list of tools,
another router's file, or a folder of them. --dry-run shows how it is understood.
What the router at -o has learned is carried over to the new one.

DATA may instead say how LLMs did: a log with text, model, score and cost, or rows
with scores and costs by model. The router then picks the model for each prompt,
and spends least while keeping --quality (default 0.98) of the best one's.

Methods and their settings:
  turnout (default)   spelling, courtesies, history (each true|false), c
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
  turnout train routes.yaml labels.csv --traffic log.csv -o agents.turnout
  turnout train intents.xlsx --sheet Examples --label-column Team --dry-run
  turnout train agents.jsonl -o agents.turnout --max-error 2% --validate traffic.jsonl
  turnout train calls.csv -o llms.turnout --quality 0.95
  turnout train tools.jsonl -o tools.turnout --min-confidence delete_account=0.99 --bundle
  turnout train topics.jsonl -o topics.turnout --method latentgate --set layer=4,k=128)";

constexpr std::size_t kFilesListed = 8;

struct TrainCommand {
  std::vector<std::string> data;
  std::vector<std::string> validation;
  std::string traffic;
  std::size_t traffic_sample = kTrafficSample;
  std::string output;
  std::map<std::string, double> min_confidence;  // by route
  ReadOptions reading;
  TrainOptions training;
  SaveOptions saving;
  bool dry_run = false;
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
  const std::optional<double> confidence = has_route ? parse_share(pair.substr(equals + 1)) : std::nullopt;
  if (!confidence) {
    fail<UsageError>(
        "--min-confidence: cannot be '{}'; give ROUTE=P with P from 0 to 1, such as refunds=0.95",
        excerpt(pair));
  }
  const std::string_view route = pair.substr(0, equals);
  if (!by_route.emplace(route, *confidence).second) {
    fail<UsageError>("--min-confidence: '{}' is set twice; keep one", excerpt(route));
  }
}

void parse_harness_tag(const std::string& name, std::optional<std::vector<std::string>>& tags) {
  if (name.empty() || name.find_first_of("<>/, \t\n") != std::string::npos)
    fail<UsageError>("--harness-tag: cannot be '{}'; give one bare name, such as system-reminder",
                     excerpt(name));
  if (tags && (tags->empty() || name == "none"))
    fail<UsageError>("--harness-tag: none cannot go with another; keep one or the other");
  if (!tags) tags.emplace();
  if (name != "none") tags->push_back(name);
}

void declare_train(Flags& flags, TrainCommand& command) {
  TrainOptions& training = command.training;
  add_data(flags, command.data);
  flags.string({"-o,--output", "ROUTER", "The file to write (required, but for --dry-run)"}, command.output);
  flags.switch_on("--overwrite", command.saving.overwrite, "Discard what the router at -o has learned");
  flags.switch_on("--dry-run", command.dry_run, "Show what DATA holds, and train nothing");
  add_read_options(flags, command.reading);
  flags.string({"--model", "ID_OR_DIR",
                "An alias, a Hugging Face id, a folder or a .gguf (default: chosen from\n"
                "the examples; for the papers' methods, HuggingFaceTB/SmolLM2-135M-Instruct)"},
               training.model);
  flags.string({"--traffic", "LOG", "Also learn from unlabelled requests; none of their texts is stored"},
               command.traffic);
  flags.number({"--traffic-sample", "N", "The most of them to read, up to 20000 (default: 10000)"},
               command.traffic_sample, 1, 20000);
  flags.value({"--max-error", "RATE", "The most of routed requests that may go wrong: 0.02 or 2%"},
              [&training](const std::string& rate) { training.max_error = parse_max_error(rate); });
  add_quality(flags, training.quality);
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
  flags.each({"--harness-tag", "NAME",
              "Cut <NAME> blocks from messages, in place of the usual\nones; repeatable, or none"},
             [&training](const std::string& name) { parse_harness_tag(name, training.harness_tags); });
  add_precision(flags, training.precision);
  flags.choice({"--calibration", "fitted|none", "none leaves probabilities as the method's paper has them"},
               [&training] { training.calibrate = false; });
  flags.switch_off("--no-examples", command.saving.examples, "Leave the examples' texts out of the file");
  flags.switch_on("--bundle", command.saving.bundle, "Put the tokenizer and the layers in use into the file");
}

// The command line overrules the data and what was learned. A misspelt name must not leave the real route
// unguarded.
void set_min_confidence(const std::string& route, double confidence, Dataset& dataset) {
  const auto described = std::ranges::find(dataset.routes, route, &RouteDetails::name);
  if (described != dataset.routes.end()) {
    described->min_confidence = confidence;
    return;
  }
  if (std::ranges::none_of(dataset.examples,
                           [&](const Example& example) { return example.route == route; })) {
    fail<UsageError>("--min-confidence: the data has no route '{}'; give one of its labels", excerpt(route));
  }
  dataset.routes.push_back({.name = route, .min_confidence = confidence});
}

bool has_learned_from_traffic(const std::string& router) {
  try {
    return std::ranges::any_of(read_safetensors(router).tensors,
                               [](const auto& entry) { return entry.first.ends_with(".traffic.landmarks"); });
  } catch (const Error&) {
    return false;  // there is no router yet
  }
}

// Adds what the router at -o has learned and what the command line sets. Returns how many rows were learned.
std::size_t complete_data(const TrainCommand& command, Dataset& dataset) {
  const bool follows_a_router = !command.dry_run && !command.saving.overwrite;
  // A figure that is overruled contradicts nothing.
  for (RouteDetails& route : dataset.routes) {
    if (command.min_confidence.contains(route.name)) route.min_confidence.reset();
  }
  const std::size_t carried = follows_a_router ? add_learned(command.output, dataset) : 0;
  for (const auto& [route, confidence] : command.min_confidence)
    set_min_confidence(route, confidence, dataset);
  if (!follows_a_router) return carried;
  if (command.traffic.empty() && has_learned_from_traffic(command.output)) {
    write_message(fmt::format(
        "{} had learned from a log, and the new router will not have; to keep that, give --traffic again",
        printable(command.output)));
  }
  for (const auto& [route, before] : lowered_guards(command.output, dataset)) {
    if (command.min_confidence.contains(route)) continue;
    write_message(
        fmt::format("'{}' is less guarded than its examples were in {}; to keep that guard, give it a "
                    "min_confidence of {:g}",
                    excerpt(route), printable(command.output), before));
  }
  return carried;
}

std::string summary_line(std::string_view heading, std::string_view text) {
  return under_heading(heading, printable(text));
}

std::string describe_sources(std::string_view heading, std::span<const Source> sources,
                             std::size_t max_files) {
  std::string text;
  std::size_t files = 0;
  for (const Source& source : sources) {
    if (source.routes + source.negatives == 0 || ++files > max_files) continue;
    std::string counts =
        fmt::format("{} of {}", counted(source.examples, "example"), counted(source.routes, "route"));
    if (source.outcomes > 0)
      counts = fmt::format("{} of {}", counted(source.outcomes, "outcome"), counted(source.routes, "model"));
    if (source.examples == 0) counts = counted(source.routes, "route");
    if (source.negatives > 0) counts += fmt::format(", and {} of no route", source.negatives);
    text += summary_line(files == 1 ? heading : "",
                         fmt::format("{}: {}; {}", source.file, source.format, counts));
    if (!source.layout.empty()) text += summary_line("", "  " + source.layout);
  }
  return files <= max_files
             ? text
             : text + summary_line("", fmt::format("and {} more, which --dry-run lists", files - max_files));
}

std::string describe_traffic(const Traffic& traffic) {
  const Source& source = traffic.source;
  std::string counts = counted(traffic.total, "request");
  if (traffic.requests.size() < traffic.total)
    counts += fmt::format(", of which {} were sampled", traffic.requests.size());
  std::string text = summary_line("traffic", fmt::format("{}: {}; {}", source.file, source.format, counts));
  if (!source.layout.empty()) text += summary_line("", "  " + source.layout);
  if (traffic.bad_rows == 0) return text;
  return text + summary_line("", fmt::format("  skipped {}, first at {}",
                                             counted(traffic.bad_rows, "bad row"), traffic.first_error));
}

std::string describe_details(const RouteDetails& route) {
  std::string text;
  const auto add = [&](bool is_given, const std::string& words) {
    if (is_given) text += (text.empty() ? "  " : ", ") + words;
  };
  add(!route.description.empty(), "description");
  add(!route.tools.empty(), counted(route.tools.size(), "tool"));
  add(!route.parent.empty(), "parent " + excerpt(route.parent));
  add(!route.target.empty(), "target " + excerpt(route.target));
  add(route.min_confidence.has_value(), fmt::format("min_confidence {}", route.min_confidence.value_or(0)));
  add(!route.metadata.empty(), "metadata");
  return text;
}

// Returns nothing if there are no outcomes.
std::string describe_models(const Dataset& dataset) {
  std::map<std::string, std::size_t> outcomes;
  for (const Example& example : dataset.examples) {
    for (const ModelOutcome& outcome : example.outcomes) ++outcomes[outcome.model];
  }
  std::string text = outcomes.empty() ? "" : "\noutcomes  model\n";
  for (const auto& [model, count] : outcomes) text += fmt::format("{:>8}  {}\n", count, excerpt(model, 120));
  return text;
}

std::string describe_routes(const Dataset& dataset) {
  if (std::string models = describe_models(dataset); !models.empty()) return models;
  std::map<std::string, std::pair<std::size_t, std::string>> routes;
  std::size_t negatives = 0;
  for (const Example& example : dataset.examples)
    ++(example.route ? routes[*example.route].first : negatives);
  for (const RouteDetails& route : dataset.routes) routes[route.name].second = describe_details(route);
  std::size_t width = 0;
  for (const auto& [name, rest] : routes) width = std::max(width, display_width(excerpt(name, 120)));
  std::string text = "\nexamples  route\n";
  for (const auto& [name, rest] : routes) {
    const auto& [count, details] = rest;
    text +=
        fmt::format("{:>8}  {}{}\n", count, padded(excerpt(name, 120), details.empty() ? 0 : width), details);
  }
  if (negatives > 0) text += fmt::format("{:>8}  (no route)\n", negatives);
  return text +
         fmt::format("{:>8}  in all, for {}\n", dataset.examples.size(), counted(routes.size(), "route"));
}

std::string describe_method(const RouterInfo& info) {
  std::string settings;
  for (const auto& [key, value] : info.settings) {
    settings += fmt::format("{}{}={}", settings.empty() ? "" : ",", key, value);
  }
  return settings.empty() ? info.method : fmt::format("{} ({})", info.method, settings);
}

std::string describe_guards(const RouterInfo& info) {
  constexpr std::size_t kListed = 8;
  std::vector<RouteDetails> guarded = info.details;
  std::erase_if(guarded, [](const RouteDetails& route) { return !route.min_confidence; });
  const auto with_figure = [](const RouteDetails& route) {
    return fmt::format("{} (min_confidence {:g})", excerpt(route.name), route.min_confidence.value_or(0));
  };
  return guarded.empty() ? "" : summary_line("guarded", first_few(guarded, kListed, with_figure));
}

std::string describe(const Router& router) {
  const RouterInfo& info = router.info();
  std::string examples = fmt::format("{} of {}", info.examples, counted(info.routes.size(), "route"));
  if (info.outcomes) examples = counted(info.examples, "distinct prompt");
  if (info.negatives > 0) examples += fmt::format(", and {} of no route", info.negatives);
  if (info.traffic > 0)
    examples += fmt::format("; also learned from {}", counted(info.traffic, "unlabelled request"));
  if (info.truncated > 0) examples += fmt::format("; {} truncated", info.truncated);
  std::string text = summary_line("examples", examples);
  text += describe_guards(info);
  const bool runs_a_model = info.method != kLlmMethod;
  if (runs_a_model)
    text += summary_line("model",
                         fmt::format("{} ({}, {}, up to {})", info.model, counted(info.layers, "layer"),
                                     backbone_of(router).number_type, counted(info.max_tokens, "token")));
  for (const std::string& sentence : info.model_choice) text += summary_line("", sentence);
  text += summary_line("method", describe_method(info));
  if (info.outcomes) text += '\n' + to_text(*info.outcomes) + '\n';
  if (runs_a_model && !info.outcomes) text += describe_training_scores(info);
  if (info.budget) text += describe_budget(*info.budget);
  for (const std::string& advice : info.advice) text += summary_line("advice", advice);
  return text;
}

void run_train(const TrainCommand& command, const Runtime& runtime) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::string> inputs = command.data;
  inputs.insert(inputs.end(), command.validation.begin(), command.validation.end());
  if (!command.traffic.empty()) inputs.push_back(command.traffic);
  if (std::ranges::count(inputs, "-") > 1)
    fail<UsageError>("only one input can be standard input; name files for the others");
  if (!command.dry_run) {
    if (command.output.empty()) fail<UsageError>("--output is required; give -o ROUTER, or --dry-run");
    check_router_output(command.output, inputs);
  }
  Dataset dataset = read_data(command.data, command.reading, /*may_lack_names=*/!command.traffic.empty());
  const FileLock lock(command.dry_run ? "" : command.output);
  const std::size_t carried = complete_data(command, dataset);
  Dataset validation = read_held_out(command.validation, command.reading);
  const std::size_t listed =
      command.dry_run ? dataset.sources.size() + validation.sources.size() : kFilesListed;
  std::string read = describe_sources("read", dataset.sources, listed) +
                     describe_sources("validate", validation.sources, listed);
  if (carried > 0)
    read +=
        summary_line("kept", fmt::format("{} that {} had learned", counted(carried, "row"), command.output));
  check_new_labels(dataset, {});
  warn_of_alike_routes(dataset);
  Traffic traffic;
  if (!command.traffic.empty()) {
    traffic = read_traffic(command.traffic, command.traffic_sample, command.training.seed, command.reading);
    write_notes(traffic.source);
    read += describe_traffic(traffic);
  }
  if (command.dry_run) return write_output(read + describe_routes(dataset));
  TrainOptions options = command.training;
  options.routes = std::move(dataset.routes);
  options.validation = std::move(validation.examples);
  options.traffic = std::move(traffic.requests);
  const Router router = Router::train(dataset.examples, options, runtime);
  const InheritPrivacy privacy(inputs);
  SaveOptions saving = command.saving;
  saving.overwrite = true;  // what was learned has been carried over, under the lock
  router.save(command.output, saving);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  write_output(fmt::format(
      "{}{}saved     {} ({:.1f} MB) after {:.1f} s\n", read, describe(router), printable(command.output),
      static_cast<double>(std::filesystem::file_size(command.output)) / 1e6, elapsed.count()));
}

}  // namespace

Command train_command() {
  return make_command("train", "Fit a router to labelled examples", kTrainExamples, declare_train, run_train);
}

}  // namespace turnout::cli
