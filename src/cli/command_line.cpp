// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <functional>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "base/utf8.h"
#include "cli/commands.h"

namespace turnout::cli {
namespace {

constexpr int kNoLimit = std::numeric_limits<int>::max();

constexpr const char* kExamples = R"(Examples:
  turnout train agents.jsonl -o agents.turnout
  turnout route agents.turnout "I was charged twice"
  turnout eval agents.turnout test.jsonl
  turnout train --help)";

constexpr const char* kTrainExamples =
    R"(Each line of DATA is like {"text": "I was charged twice", "label": "billing"},
or describes a route: {"label": "billing", "description": "Invoices and refunds"}.

Methods and their settings:
  turnout (default)         spelling=true|false, courtesies=true|false, c
  latentgate                layer, k, c
  vecstat-kl, vecstat-cos   normalised=true|false, tau
  normstat                  normalised=true|false, tau

Examples:
  turnout train agents.jsonl -o agents.turnout
  turnout train agents.jsonl -o agents.turnout --max-error 2% --validate traffic.jsonl
  turnout train tools.jsonl -o tools.turnout --min-confidence delete_account=0.99 --bundle
  turnout train topics.jsonl -o topics.turnout --method latentgate --set layer=4,k=128)";

constexpr const char* kRouteExamples =
    R"(A route whose name has a comma takes an --allow or --deny of its own.

Examples:
  turnout route agents.turnout "I was charged twice" "reset my password"
  turnout route agents.turnout "I was charged twice" --explain --deny refunds,sales
  turnout route agents.turnout --input prompts.jsonl --json > decisions.jsonl
  tail -f prompts.txt | turnout route agents.turnout --input - --top-k 3)";

constexpr const char* kEvalExamples = R"(Examples:
  turnout eval agents.turnout test.jsonl
  turnout eval agents.turnout test.jsonl --errors wrong.csv
  turnout eval agents.turnout test.jsonl out_of_scope.jsonl --json)";

constexpr const char* kEmbedExamples = R"(With no TEXT and no --input, it reads standard input.

Examples:
  turnout embed --model small --layer 6 "I was charged twice"
  turnout embed --model ./my-model --layer 4 --precision f32 --input prompts.jsonl)";

// CLI11 splits "[a, b]" into two values, takes "- an item" for an option, and gives "", "++" and "%%"
// meanings of its own. A leading NUL, which no real argument has, gets them through as they are.
void shield_texts(std::vector<std::string>& arguments) {
  const auto end_of_options = std::ranges::find(arguments, "--");
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    const bool is_sentence = argument->find_first_of(" \n") < argument->find('=');
    const bool is_special =
        argument->empty() || argument->starts_with('[') || *argument == "++" || *argument == "%%";
    if (argument > end_of_options || is_sentence || is_special) argument->insert(0, 1, '\0');
  }
  if (end_of_options != arguments.end()) arguments.erase(end_of_options);
}

std::string unshield(const std::string& argument) {
  return argument.substr(argument.starts_with('\0') ? 1 : 0);
}

struct Spec {
  std::string name;
  std::string value;  // what help calls it
  std::string help;
};

CLI::Option* add(CLI::App& app, const Spec& spec, std::function<void(const std::string&)> take) {
  const auto take_all = [take = std::move(take)](const CLI::results_t& values) {
    for (const std::string& value : values) take(unshield(value));
    return true;
  };
  return app.add_option(spec.name, CLI::callback_t(take_all), spec.help)->type_name(spec.value);
}

// An empty value is most often an unset shell variable, and must not pass for "use the default".
std::string filled(std::string_view name, const std::string& value) {
  if (value.empty()) fail<UsageError>("{}: is empty; give it a value", name);
  return value;
}

CLI::Option* add_string(CLI::App& app, const Spec& spec, std::string& target) {
  return add(app, spec,
             [&target, name = spec.name](const std::string& value) { target = filled(name, value); });
}

// One value each time that it is given, so that it swallows no argument after it.
void add_repeatable(CLI::App& app, const Spec& spec, std::vector<std::string>& target) {
  add(app, spec, [&target, name = spec.name](const std::string& value) {
    target.push_back(filled(name, value));
  })->take_all();
}

void add_switch_off(CLI::App& app, const char* name, bool& target, const char* help) {
  app.add_flag_callback(name, [&target] { target = false; }, help);
}

CLI::Option* add_list(CLI::App& app, const Spec& spec, std::vector<std::string>& target) {
  return add(app, spec, [&target](const std::string& value) { target.push_back(value); })
      ->expected(1, -1)
      ->allow_extra_args();
}

template <typename Target>
void add_number(CLI::App& app, const Spec& spec, Target& target, int least, int most = kNoLimit) {
  add(app, spec, [&target, name = spec.name, least, most](const std::string& value) {
    int number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || *end != '\0' || number < least || number > most) {
      fail<UsageError>("{}: cannot be '{}'; give a whole number from {} {}", name, excerpt(value), least,
                       most == kNoLimit ? "up" : fmt::format("to {}", most));
    }
    target = number;
  });
}

// The spec's value is "first|second", and `first` is the default.
void add_choice(CLI::App& app, const Spec& spec, const std::function<void()>& choose_second) {
  add(app, spec, [spec, choose_second](const std::string& value) {
    const std::string first = spec.value.substr(0, spec.value.find('|'));
    const std::string second = spec.value.substr(first.size() + 1);
    if (value != first && value != second) {
      fail<UsageError>("{}: cannot be '{}'; give {} or {}", spec.name, excerpt(value), first, second);
    }
    if (value == second) choose_second();
  });
}

void add_precision(CLI::App& app, Precision& target) {
  add_choice(app, {"--precision", "int8|f32", "The model's arithmetic; f32 is the slower reference"},
             [&target] { target = Precision::kF32; });
}

void parse_settings(std::string_view list, std::map<std::string, std::string>& settings) {
  for (std::size_t start = 0; start <= list.size();) {
    const std::string_view pair = list.substr(start, list.find(',', start) - start);
    start += pair.size() + 1;
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos || equals == 0 || equals + 1 == pair.size()) {
      fail<UsageError>("--set: '{}' is not KEY=VALUE; write it like --set layer=4,k=128", excerpt(pair));
    }
    const std::string_view key = pair.substr(0, equals);
    if (!settings.emplace(key, pair.substr(equals + 1)).second) {
      fail<UsageError>("--set: '{}' is set twice; keep one", excerpt(key));
    }
  }
}

// "0.02" or "2%", from 0 to 1.
std::optional<double> parse_share(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  if (is_percent) text.remove_suffix(1);
  double share = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), share);
  if (is_percent) share /= 100;
  const bool is_share = error == std::errc() && end == text.data() + text.size() && share >= 0 && share <= 1;
  return is_share ? std::optional(share) : std::nullopt;
}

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

void add_router(CLI::App& app, std::string& router, LoadOptions& loading) {
  add_string(app, {"ROUTER", "", "A file that `turnout train` wrote"}, router)->required();
  add_string(app, {"--model", "DIR", "Where the router's model is, if it has moved"}, loading.model);
}

void add_data(CLI::App& app, std::vector<std::string>& data) {
  add_list(app, {"DATA", "", "Labelled JSON Lines; - is standard input"}, data)->required();
}

void add_input(CLI::App& app, Input& input) {
  add_list(app, {"TEXT", "", "Texts; put -- before any that look like options"}, input.texts);
  add_string(app, {"--input", "FILE|-", "JSON Lines with `text` or `messages`, or plain lines"}, input.file);
}

void add_no_early_exit(CLI::App& app, RouteOptions& routing) {
  add_switch_off(app, "--no-early-exit", routing.early_exit, "Run all the router's layers for every text");
}

void add_options(CLI::App& app, TrainCommand& command) {
  TrainOptions& training = command.training;
  add_data(app, command.data);
  add_string(app, {"-o,--output", "ROUTER", "The file to write"}, command.output)->required();
  add_string(app,
             {"--model", "ID_OR_DIR",
              "An alias, a Hugging Face id or a folder (default: small; for\n"
              "the papers' methods, HuggingFaceTB/SmolLM2-135M-Instruct)"},
             training.model);
  add(app, {"--max-error", "RATE", "The most of routed requests that may go wrong: 0.02 or 2%"},
      [&training](const std::string& rate) { training.max_error = parse_max_error(rate); });
  add_repeatable(app, {"--validate", "FILE", "Examples to calibrate on, and not to learn; repeatable"},
                 command.validation);
  add(app, {"--min-confidence", "ROUTE=P", "Route there only with this confidence; repeatable"},
      [&command](const std::string& pair) { parse_min_confidence(pair, command.min_confidence); })
      ->take_all();
  add_switch_off(app, "--no-early-exit", training.early_exit,
                 "Make a router that always runs all its layers");
  add_string(app, {"--method", "NAME", "One of the methods below"}, training.method);
  add_number(app, {"--layers", "N", "The deepest layer that may be run"}, training.layers, 0);
  add(app, {"--set", "KEY=VALUE,...", "Fix the method's own settings"}, [&training](const std::string& list) {
    parse_settings(list, training.settings);
  })->take_all();
  add_number(app, {"--max-tokens", "N", "How much of a prompt is read"}, training.max_tokens, 1);
  add_precision(app, training.precision);
  add_choice(app,
             {"--calibration", "fitted|none", "none leaves probabilities as the method's paper has them"},
             [&training] { training.calibrate = false; });
  add_switch_off(app, "--no-examples", command.saving.examples, "Leave the examples' texts out of the file");
  app.add_flag("--bundle", command.saving.bundle, "Put the tokenizer and the layers in use into the file");
}

void add_options(CLI::App& app, RouteCommand& command) {
  add_router(app, command.router, command.loading);
  add_input(app, command.input);
  app.add_flag("--json", command.json, "Print each decision as a line of JSON");
  add_number(app, {"--top-k", "N", "The most candidates to list (default with --json: 5)"}, command.top_k, 1);
  app.add_flag("--explain", command.routing.explain, "Add the nearest examples and the runner-up");
  add_repeatable(app, {"--allow", "A,B", "The only routes that may be chosen; repeatable"},
                 command.routing.allow);
  add_repeatable(app, {"--deny", "A,B", "Routes that may not be chosen; repeatable"}, command.routing.deny);
  add_no_early_exit(app, command.routing);
}

void add_options(CLI::App& app, EvalCommand& command) {
  add_router(app, command.router, command.loading);
  add_data(app, command.data);
  app.add_flag("--json", command.json, "Print all the scores as a line of JSON");
  add_string(app, {"--errors", "FILE.csv", "Write the wrong rows, each with its file and line"},
             command.errors);
  add_no_early_exit(app, command.routing);
}

void add_options(CLI::App& app, EmbedCommand& command) {
  EmbedOptions& embedding = command.embedding;
  add_string(app, {"--model", "ID_OR_DIR", "An alias, a Hugging Face id or a folder (default: small)"},
             embedding.model);
  add_number(app, {"--layer", "N", "0 is the embedding output (default: the last)"}, embedding.layer, 0);
  add_input(app, command.input);
  add_number(app, {"--max-tokens", "N", "How much of a text is read (default: the model's limit)"},
             embedding.max_tokens, 1);
  add_precision(app, embedding.precision);
}

void add_shared_options(CLI::App& app, CommandLine& line) {
  add_number(app, {"--threads", "N", "How many threads to use (default: 0, all that may run)"}, line.threads,
             0, ThreadPool::kMaxThreads);
  app.add_flag("-q,--quiet", line.quiet, "Show no progress");
}

template <typename Command>
void add_command(CLI::App& program, CommandLine& line, const char* name, const char* help,
                 const char* examples) {
  const auto command = std::make_shared<Command>();
  CLI::App& app = *program.add_subcommand(name, help)->group("Commands")->footer(examples);
  add_options(app, *command);
  add_shared_options(app, line);
  app.callback([&line, command] { line.command = std::move(*command); });
}

std::string help_command(const CLI::App& program) {
  const auto commands = program.get_subcommands();
  return commands.empty() ? "turnout --help" : fmt::format("turnout {} --help", commands.front()->get_name());
}

void refuse_leftovers(const CLI::App& program) {
  const std::vector<std::string> leftovers = program.remaining(true);
  if (leftovers.empty()) return;
  const std::string& first = leftovers.front();
  fail<UsageError>("unknown {} '{}'; see `{}`", first.starts_with('-') ? "option" : "command",
                   excerpt(unshield(first)), help_command(program));
}

}  // namespace

CommandLine parse_command_line(std::vector<std::string> arguments) {
  CommandLine line;
  CLI::App program("Routes prompts by reading the inside of a frozen language model.", "turnout");
  program.allow_extras()->require_subcommand(0, 1)->footer(kExamples);
  program.get_formatter()->column_width(32);
  program.get_formatter()->label("SUBCOMMAND", "COMMAND");
  program.get_formatter()->label("Positionals", "Arguments");
  program.get_formatter()->label("REQUIRED", "(required)");
  program.set_version_flag("--version", "turnout " TURNOUT_VERSION, "Print the version and exit");
  add_shared_options(program, line);
  add_command<TrainCommand>(program, line, "train", "Fit a router to labelled examples", kTrainExamples);
  add_command<RouteCommand>(program, line, "route", "Decide where each text goes", kRouteExamples);
  add_command<EvalCommand>(program, line, "eval", "Score a router on labelled examples", kEvalExamples);
  add_command<EmbedCommand>(program, line, "embed", "Print the mean of a layer's hidden states for each text",
                            kEmbedExamples);

  shield_texts(arguments);
  std::ranges::reverse(arguments);  // CLI11 takes them from the back
  try {
    program.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return {PrintCommand{program.help()}};
  } catch (const CLI::CallForVersion& version) {
    return {PrintCommand{fmt::format("{}\n", version.what())}};
  } catch (const CLI::ParseError& error) {
    refuse_leftovers(program);  // a misspelt option is the likelier cause of a missing one
    fail<UsageError>("{}; see `{}`", excerpt(error.what(), 200), help_command(program));
  }
  refuse_leftovers(program);
  if (program.get_subcommands().empty()) {
    fail<UsageError>("no command; give train, route, eval or embed, or see `turnout --help`");
  }
  return line;
}

}  // namespace turnout::cli
