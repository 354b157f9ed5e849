#include "routing/text/splitting.h"

#include <array>

namespace turnout::routing {
namespace {

constexpr std::array<std::string_view, 16> kJoiners{
    "and", "also", "then", "plus", "but", "afterwards", "additionally", "besides", "&", "+",
    "-",   "*",    "und",  "et",   "y",   "e"};
constexpr std::array<std::string_view, 9> kShortForms{"dr.", "mr.", "mrs.", "ms.", "prof.",
                                                      "st.", "vs.", "e.g.", "i.e."};
constexpr std::array<std::string_view, 5> kWideStops{"\u3002", "\uFF0C", "\uFF1B", "\uFF1F", "\uFF01"};

std::size_t wide_stop_at(std::string_view text) {
  const auto* const stop =
      std::ranges::find_if(kWideStops, [&](std::string_view mark) { return text.starts_with(mark); });
  return stop == kWideStops.end() ? 0 : stop->size();
}

// Whether the byte `at` is the space after a sentence that ends in one of `marks`.
bool follows_sentence(std::string_view text, std::size_t at, std::string_view marks) {
  return text[at] == ' ' && marks.find(text[at - 1]) != std::string_view::npos;
}

}  // namespace

std::string_view last_question(std::string_view text) {
  if (const std::size_t mark = text.rfind('?'); mark != std::string_view::npos)
    text = text.substr(0, mark + 1);
  for (std::size_t at = text.size(); at-- > 1;) {
    if (text[at] == '\n' || follows_sentence(text, at, ".?!")) return text.substr(at + 1);
  }
  return text;
}

std::vector<std::string_view> short_ends(std::string_view text) {
  constexpr std::size_t kMinEnd = 10;
  constexpr std::size_t kMaxEnd = 500;
  text = trim(text, kPromptSpace);
  if (text.size() < kMinTextWithEnds) return {};

  const std::size_t max_length = std::min(text.size() / 3, kMaxEnd);
  // `at(n)` is the place of the break that leaves an end of n bytes.
  const auto length_of_end = [&](const auto& at) {
    std::size_t sentence = 0;
    for (std::size_t length = kMinEnd; length <= max_length; ++length) {
      if (text[at(length)] == '\n') return length;
      // A colon counts here, since it often comes between a request and its document.
      if (sentence == 0 && follows_sentence(text, at(length), ".?!:")) sentence = length;
    }
    return sentence;
  };
  std::vector<std::string_view> ends;
  if (const std::size_t length = length_of_end([](std::size_t n) { return n; }))
    ends.push_back(text.substr(0, length));
  if (const std::size_t length = length_of_end([&](std::size_t n) { return text.size() - 1 - n; }))
    ends.push_back(text.substr(text.size() - length));
  return ends;
}

// Unlike a sentence, a clause does not end at "Dr.", and does end at the marks of Chinese and Japanese.
std::vector<std::string_view> clauses_of(std::string_view text) {
  constexpr std::string_view kStops = ".,;?!";
  std::vector<std::string_view> clauses;
  bool is_open = false;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    while (end < text.size() && static_cast<unsigned char>(text[end]) > ' ' &&
           wide_stop_at(text.substr(end)) == 0)
      ++end;
    const std::string_view word = text.substr(begin, end - begin);
    const bool is_short_form = std::ranges::count(kShortForms, ascii_lowercase(word)) > 0;
    const std::string_view bare = is_short_form ? word : word.substr(0, word.find_last_not_of(kStops) + 1);
    const bool joins = std::ranges::count(kJoiners, ascii_lowercase(bare)) > 0;
    if (!joins && !bare.empty()) {
      const std::string_view kept = word.ends_with('?') ? word : bare;
      const std::string_view first = is_open ? clauses.back() : kept;
      (is_open ? clauses.back() : clauses.emplace_back()) = {first.begin(), kept.end()};
      is_open = true;
    }
    const std::size_t stop = wide_stop_at(text.substr(end));
    if (joins || bare.size() < word.size() || stop > 0 || text.substr(end).starts_with('\n')) is_open = false;
    end += std::max<std::size_t>(stop, 1);
  }
  return clauses;
}

}  // namespace turnout::routing
