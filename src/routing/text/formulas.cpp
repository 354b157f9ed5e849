#include "routing/text/formulas.h"

#include <array>
#include <locale>
#include <utility>

#include "base/utf8.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kMaxFormulaBytes = 2000;
constexpr std::string_view kNumber = "2";
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kBrackets{
    {{"$$", "$$"}, {"\\[", "\\]"}, {"\\(", "\\)"}, {"[asy]", "[/asy]"}}};

bool is_space(char c) {
  return kPromptSpace.find(c) != std::string_view::npos;
}

// Prices and a program's variables also use the sign, but theirs comes before a digit or a name, and follows
// a space.
std::size_t dollar_formula(std::string_view text) {
  std::size_t close = text.find('$', 1);
  while (close != std::string_view::npos && text[close - 1] == '\\') close = text.find('$', close + 1);
  if (close == std::string_view::npos || close == 1 || is_space(text[close - 1])) return 0;
  const char next = close + 1 < text.size() ? text[close + 1] : ' ';
  const bool is_ordinal = text.substr(close + 1).starts_with("th ");
  const bool starts_a_name = !is_ordinal && (std::isalnum(next, std::locale::classic()) || next == '{' ||
                                             next == '(' || next == '_');
  return starts_a_name ? 0 : close + 1;
}

// The length of the formula that `text` starts with, or 0.
std::size_t formula_length(std::string_view text) {
  const auto through = [&](std::string_view close, std::size_t from) {
    const std::size_t at = text.find(close, from);
    return at == std::string_view::npos ? 0 : at + close.size();
  };
  for (const auto& [open, close] : kBrackets) {
    if (text.starts_with(open)) return through(close, open.size());
  }
  if (constexpr std::string_view kBegin = "\\begin"; text.starts_with("\\begin{")) {
    const std::size_t named = through("}", 0);
    return named == 0
               ? 0
               : through("\\end" + std::string(text.substr(kBegin.size(), named - kBegin.size())), named);
  }
  return text.starts_with('$') ? dollar_formula(text) : 0;
}

}  // namespace

std::optional<std::string> without_formulas(std::string_view text) {
  std::string words;
  std::size_t copied = 0;
  for (std::size_t at = text.find_first_of("$\\["); at < text.size(); at = text.find_first_of("$\\[", at)) {
    const std::size_t length = formula_length(text.substr(at, kMaxFormulaBytes));
    if (length == 0) {
      at += text[at] == '\\' ? 2 : 1;  // an escaped sign opens nothing
      continue;
    }
    words += text.substr(copied, at - copied);
    if (!words.empty() && !is_space(words.back())) words += ' ';
    words += kNumber;
    copied = at += length;
    if (at < text.size() && std::isalnum(text[at], std::locale::classic())) words += ' ';
  }
  return copied == 0 ? std::nullopt : std::optional(words.append(text.substr(copied)));
}

}  // namespace turnout::routing
