// The only file that includes CLI11, which is slow to compile.
#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/completions.h"
#include "cli/console.h"

namespace turnout::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  turnout train agents.jsonl -o agents.turnout
  turnout route agents.turnout "I was charged twice"
  turnout eval agents.turnout test.jsonl
  turnout train --help)";

constexpr const char* kCompletionsExamples = R"(Examples:
  source <(turnout completions bash)    # in ~/.bashrc
  source <(turnout completions zsh)     # in ~/.zshrc, after compinit
  turnout completions fish | source     # in ~/.config/fish/config.fish)";

// CLI11 splits "[a, b]" into two values, takes "- an item" for an option, and gives "", "++" and "%%"
// meanings of its own. A leading NUL, which no real argument has, gets them through as they are.
void escape_texts(std::vector<std::string>& arguments) {
  const auto end_of_options = std::ranges::find(arguments, "--");
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    const bool is_sentence = argument->find_first_of(" \n") < argument->find('=');
    const bool is_special =
        argument->empty() || argument->starts_with('[') || *argument == "++" || *argument == "%%";
    if (argument > end_of_options || is_sentence || is_special) argument->insert(0, 1, '\0');
  }
  if (end_of_options != arguments.end()) arguments.erase(end_of_options);
}

std::string unescape(const std::string& argument) {
  return argument.substr(argument.starts_with('\0') ? 1 : 0);
}

class AppFlags final : public Flags {
 public:
  explicit AppFlags(CLI::App& app) : app_(app) {}

  void add(const Spec& spec, Count count, Take take) override {
    const auto take_all = [take = std::move(take)](const CLI::results_t& values) {
      for (const std::string& value : values) take(unescape(value));
      return true;
    };
    CLI::Option* option = app_.add_option(spec.name, CLI::callback_t(take_all), spec.help);
    option->type_name(spec.value);
    if (count == Count::kRepeated) option->take_all();
    if (count == Count::kList || count == Count::kRequiredList) option->expected(1, -1)->allow_extra_args();
    if (count == Count::kRequired || count == Count::kRequiredList) option->required();
  }

  void add_switch(const char* name, const char* help, std::function<void()> take) override {
    app_.add_flag_callback(name, std::move(take), help);
  }

 private:
  CLI::App& app_;
};

void add_shared_options(CLI::App& app, CommandLine& line) {
  AppFlags flags(app);
  flags.number({"--threads", "N", "How many threads to use (default: 0, all that may run)"}, line.threads, 0,
               ThreadPool::kMaxThreads);
  flags.switch_on("-q,--quiet", line.quiet, "Show no progress");
}

CommandLine printing(std::string text) {
  return {[text = std::move(text)](const Runtime& /*runtime*/) { write_output(text); }};
}

// It has nothing to run: its output is made from the parser, before that is gone.
Command completions_command(std::string& shell) {
  return {"completions", "Print a script that makes a shell complete commands and options",
          kCompletionsExamples,
          [&shell](Flags& flags) { flags.required({"SHELL", kShells, "The shell"}, shell); }, nullptr};
}

std::vector<OptionSyntax> options_of(const CLI::App& app) {
  const auto options = app.get_options();
  std::vector<OptionSyntax> all;
  all.reserve(options.size());
  for (const CLI::Option* option : options) {
    OptionSyntax& syntax = all.emplace_back();
    for (const std::string& name : option->get_snames()) syntax.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) syntax.names.push_back("--" + name);
    if (option->get_expected_max() > 0) syntax.value = option->get_type_name();
    if (syntax.names.empty() && syntax.value.empty()) syntax.value = option->get_name();
    syntax.help = option->get_description();
    std::ranges::replace(syntax.help, '\n', ' ');
    syntax.repeats = option->get_expected_max() > 1 ||
                     option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
  }
  return all;
}

std::string completions_of(const CLI::App& program, std::string_view shell) {
  const auto apps = program.get_subcommands(nullptr);
  std::vector<CommandSyntax> all;
  all.reserve(apps.size());
  for (const CLI::App* app : apps) all.push_back({app->get_name(), app->get_description(), options_of(*app)});
  return completion_script(shell, options_of(program), all);
}

std::string help_command(const CLI::App& program) {
  const auto given = program.get_subcommands();
  return given.empty() ? "turnout --help" : fmt::format("turnout {} --help", given.front()->get_name());
}

void refuse_unknown_arguments(const CLI::App& program) {
  const std::vector<std::string> leftovers = program.remaining(true);
  if (leftovers.empty()) return;
  const std::string& first = leftovers.front();
  const char* const word = program.get_subcommands().empty() ? "unknown command" : "unexpected argument";
  fail<UsageError>("{} '{}'; see `{}`", first.starts_with('-') ? "unknown option" : word,
                   excerpt(unescape(first)), help_command(program));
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
  std::string shell;
  std::vector<Command> all = commands();
  all.push_back(completions_command(shell));
  std::string names;
  for (const Command& command : all) {
    CLI::App& app = *program.add_subcommand(command.name, command.help);
    app.group("Commands")->footer(command.examples)->callback([&] { line.run = command.run; });
    AppFlags flags(app);
    command.declare(flags);
    add_shared_options(app, line);
    names += fmt::format("{}{}", names.empty() ? "" : &command == &all.back() ? " or " : ", ", command.name);
  }

  escape_texts(arguments);
  std::ranges::reverse(arguments);  // CLI11 takes them from the back
  try {
    program.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return printing(program.help());
  } catch (const CLI::CallForVersion& version) {
    return printing(fmt::format("{}\n", version.what()));
  } catch (const CLI::ParseError& error) {
    refuse_unknown_arguments(program);  // a misspelt option is the likelier cause of a missing one
    fail<UsageError>("{}; see `{}`", excerpt(error.what(), 200), help_command(program));
  }
  refuse_unknown_arguments(program);
  if (program.get_subcommands().empty()) {
    fail<UsageError>("no command; give {}, or see `turnout --help`", names);
  }
  if (!shell.empty()) return printing(completions_of(program, shell));
  return line;
}

}  // namespace turnout::cli
