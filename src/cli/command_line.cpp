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
#include "base/utf8.h"
#include "cli/commands.h"

namespace turnout::cli {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kNoLimit = std::numeric_limits<int>::max();

constexpr const char* kExamples = R"(Examples:
  turnout train agents.jsonl -o agents.turnout
  turnout route agents.turnout "I was charged twice"
  turnout eval agents.turnout test.jsonl
  turnout train --help)";

constexpr const char* kTrainExamples =
    R"(Each line of DATA is like {"text": "I was charged twice", "label": "billing"}.

Methods and their settings:
  latentgate (default)      layer, k, c
  vecstat-kl, vecstat-cos   normalised=true|false, tau
  normstat                  normalised=true|false, tau

Examples:
  turnout train agents.jsonl -o agents.turnout
  turnout train agents.jsonl -o agents.turnout --set layer=4,k=128 --bundle
  turnout train topics.jsonl -o topics.turnout --method vecstat-kl --layers 12)";

constexpr const char* kRouteExamples = R"(Examples:
  turnout route agents.turnout "I was charged twice" "reset my password"
  turnout route agents.turnout --input prompts.jsonl --json > decisions.jsonl
  tail -f prompts.txt | turnout route agents.turnout --input - --top-k 3)";

constexpr const char* kEvalExamples = R"(Examples:
  turnout eval agents.turnout test.jsonl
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
CLI::Option* add_string(CLI::App& app, const Spec& spec, std::string& target) {
  return add(app, spec, [&target, name = spec.name](const std::string& value) {
    if (value.empty()) fail<UsageError>("{}: is empty; give it a value", name);
    target = value;
  });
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

void add_options(CLI::App& app, TrainCommand& command) {
  TrainOptions& training = command.training;
  add_data(app, command.data);
  add_string(app, {"-o,--output", "ROUTER", "The file to write"}, command.output)->required();
  add_string(app,
             {"--model", "ID_OR_DIR",
              "An alias, a Hugging Face id or a folder (default: small; with\n"
              "--method, HuggingFaceTB/SmolLM2-135M-Instruct)"},
             training.model);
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
  app.add_flag_callback(
      "--no-examples", [&command] { command.saving.examples = false; },
      "Leave the examples' texts out of the file");
  app.add_flag("--bundle", command.saving.bundle, "Put the tokenizer and the layers in use into the file");
}

void add_options(CLI::App& app, RouteCommand& command) {
  add_router(app, command.router, command.loading);
  add_input(app, command.input);
  app.add_flag("--json", command.json, "Print each decision as a line of JSON");
  add_number(app, {"--top-k", "N", "The most candidates to list (default with --json: 5)"}, command.top_k, 1);
}

void add_options(CLI::App& app, EvalCommand& command) {
  add_router(app, command.router, command.loading);
  add_data(app, command.data);
  app.add_flag("--json", command.json, "Print the scores as a line of JSON");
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
             0, kMaxThreads);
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
