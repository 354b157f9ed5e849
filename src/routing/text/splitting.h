// Cutting text into words, sentences and clauses. Stored routers depend on where each of these cuts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/utf8.h"

namespace turnout::routing {

// A byte of a letter. Whatever is not ASCII counts as one.
constexpr bool is_letter_byte(char c) {
  return is_ascii_letter(c) || !is_ascii(c);
}

// Calls visit(word) for each longest run of the bytes that `is_in_word`.
template <typename IsInWord, typename Visit>
void for_each_word(std::string_view text, const IsInWord& is_in_word, const Visit& visit) {
  for (auto begin = text.begin(); (begin = std::find_if(begin, text.end(), is_in_word)) != text.end();) {
    const auto end = std::find_if_not(begin, text.end(), is_in_word);
    visit(std::string_view(begin, end));
    begin = end;
  }
}

// The last question of a text, or else its last sentence or line.
std::string_view last_question(std::string_view text);

inline constexpr std::size_t kMinTextWithEnds = 200;  // bytes

// The first and the last line, or else sentence, of a long text, where they are a small part of it. A request
// beside a pasted document is there, and a mean over the whole would drown it.
std::vector<std::string_view> short_ends(std::string_view text);

// The stretches of a text between sentence ends, commas and words such as "and" or "then", in order.
std::vector<std::string_view> clauses_of(std::string_view text);

}  // namespace turnout::routing
