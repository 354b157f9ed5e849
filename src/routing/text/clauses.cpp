#include "routing/text/clauses.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/utf8.h"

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

}  // namespace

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
