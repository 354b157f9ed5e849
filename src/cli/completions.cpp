#include "cli/completions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::cli {
namespace {

using Options = std::span<const OptionSyntax>;
using Commands = std::span<const CommandSyntax>;

// "int8 f32" for the value "int8|f32", and nothing for a placeholder such as "FILE|-".
std::string choices(const OptionSyntax& option) {
  std::string words = option.value;
  if (words.find('|') == std::string::npos || words[0] < 'a' || words[0] > 'z') return "";
  std::ranges::replace(words, '|', ' ');
  return words;
}

bool takes_path(const OptionSyntax& option) {
  const std::string& value = option.value;
  if (option.names.empty()) return value != "TEXT" && choices(option).empty();
  return value.starts_with("FILE") || value.ends_with("DIR") || value == "ROUTER" || value == "DATA";
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string names_of(Commands commands, std::string_view separator) {
  return fmt::format("{}", fmt::join(std::views::transform(commands, &CommandSyntax::name), separator));
}

std::string bash_offer(const OptionSyntax& option) {
  return takes_path(option) ? "compopt -o default" : fmt::format("words='{}'", choices(option));
}

// `otherwise` offers what is neither an option nor an option's value.
std::string bash_case(std::string_view command, Options options, std::string otherwise = "") {
  std::string values;
  std::vector<std::string> flags;
  for (const OptionSyntax& option : options) {
    flags.insert(flags.end(), option.names.begin(), option.names.end());
    if (option.names.empty()) {
      if (otherwise.empty() || takes_path(option)) otherwise = bash_offer(option);
    } else if (!option.value.empty()) {
      values += fmt::format("        {}) {} ;;\n", fmt::join(option.names, "|"), bash_offer(option));
    }
  }
  return fmt::format(R"(    '{}')
      case $previous in
{}        *) if [[ $current == -* ]]; then words='{}'; else {}; fi ;;
      esac
      ;;
)",
                     command, values, fmt::join(flags, " "), otherwise.empty() ? ":" : otherwise);
}

std::string bash_script(Options options, Commands commands) {
  std::string cases = bash_case("", options, fmt::format("words='{}'", names_of(commands, " ")));
  for (const CommandSyntax& command : commands) cases += bash_case(command.name, command.options);
  return fmt::format(R"(# Written by `turnout completions bash`.
_turnout() {{
  local current=$2 previous=$3 command='' word words=''
  # Bash splits --option=value into three words.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in {}) command=$word && break ;; esac
  done
  case $command in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -F _turnout turnout
)",
                     names_of(commands, "|"), cases);
}

std::string zsh_quoted(std::string_view text) {
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return result + "'";
}

std::string zsh_offer(const OptionSyntax& option) {
  if (takes_path(option)) return "_files";
  if (const std::string words = choices(option); !words.empty()) return "(" + words + ")";
  // Without the guard, an argument that may be anything would keep options from being offered.
  return option.names.empty() ? "_guard '^-*' " + option.value : " ";
}

std::string zsh_specs(Options options) {
  std::string specs;
  const auto add = [&specs](const std::string& spec) { specs += " \\\n        " + zsh_quoted(spec); };
  for (const OptionSyntax& option : options) {
    const std::string value =
        option.value.empty() ? "" : fmt::format(":{}:{}", escaped(option.value, ":"), zsh_offer(option));
    const char* repeats = option.repeats ? "*" : "";
    if (option.names.empty()) add(repeats + value);
    for (const std::string& name : option.names) {
      const char* joined = value.empty() ? "" : name.starts_with("--") ? "=" : "+";
      add(fmt::format("{}{}{}[{}]{}", repeats, name, joined, escaped(option.help, "[]\\"), value));
    }
  }
  return specs;
}

std::string zsh_script(Options options, Commands commands) {
  std::string described;
  std::string cases;
  for (const CommandSyntax& command : commands) {
    described += fmt::format("    {}\n", zsh_quoted(command.name + ":" + command.help));
    cases +=
        fmt::format("    {})\n      _arguments -S{}\n      ;;\n", command.name, zsh_specs(command.options));
  }
  return fmt::format(R"(#compdef turnout
# Written by `turnout completions zsh`.
_turnout() {{
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a described=(
{}  )
  _arguments -C{} \
        ':COMMAND:{{_describe command described}}' '*:: :->command' && return
  [[ $state == command ]] || return
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _turnout ]]; then _turnout "$@"; else compdef _turnout turnout; fi
)",
                     described, zsh_specs(options), cases);
}

std::string fish_line(std::string_view command, std::string_view offer, std::string_view help) {
  return fmt::format("complete -c turnout -n '__turnout_command_is \"{}\"'{} -d '{}'\n", command, offer,
                     escaped(help, "'\\"));
}

std::string fish_lines(std::string_view command, Options options) {
  std::string lines;
  for (const OptionSyntax& option : options) {
    std::string offer;
    for (const std::string& name : option.names) {
      offer += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    if (!option.names.empty() && !option.value.empty()) offer += takes_path(option) ? " -r" : " -x";
    if (takes_path(option)) offer += " -F";
    if (const std::string words = choices(option); !words.empty()) offer += " -a '" + words + "'";
    if (!offer.empty()) lines += fish_line(command, offer, option.help);
  }
  return lines;
}

std::string fish_script(Options options, Commands commands) {
  std::string lines = fish_lines("", options);
  for (const CommandSyntax& command : commands) {
    lines += fish_line("", " -a " + command.name, command.help) + fish_lines(command.name, command.options);
  }
  return fmt::format(R"(# Written by `turnout completions fish`.
function __turnout_command_is
    set -l given (string match -r -- '^(?:{})$' (commandline -opc))
    test "$given[1]" = "$argv[1]"
end
complete -c turnout -f
{})",
                     names_of(commands, "|"), lines);
}

}  // namespace

std::string completion_script(std::string_view shell, Options options, Commands commands) {
  if (shell == "bash") return bash_script(options, commands);
  if (shell == "zsh") return zsh_script(options, commands);
  if (shell == "fish") return fish_script(options, commands);
  fail<UsageError>("SHELL: cannot be '{}'; give bash, zsh or fish", excerpt(shell));
}

}  // namespace turnout::cli
