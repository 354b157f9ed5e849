#include "routing/text/words.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/utf8.h"
#include "routing/text/splitting.h"

namespace turnout::routing {

bool is_in(std::string_view list, std::string_view word) {
  for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (list[at - 1] == ' ' && list[at + word.size()] == ' ') return true;
  }
  return false;
}

bool has_any(const Words& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_in(list, word); });
}

bool has_phrase(const Words& words, std::string_view first, std::string_view list) {
  const auto match = [&](const std::string& word, const std::string& next) {
    return word == first && is_in(list, next);
  };
  return std::ranges::adjacent_find(words, match) != words.end();
}

bool is_value(const std::string& word) {
  return word.find_first_of("0123456789@") != std::string::npos;
}

std::size_t count_subject_words(const Words& words) {
  return std::ranges::count_if(words, [](const std::string& word) {
    constexpr std::array kLists{kYes, kNo, kLinks, kPointers, kAsking, kAuxiliaries, kFillerWords};
    return !is_value(word) &&
           std::ranges::none_of(kLists, [&](std::string_view list) { return is_in(list, word); });
  });
}

Words plain_words(std::string_view text) {
  constexpr std::string_view kCurlyApostrophe = "\u2019";
  constexpr std::size_t kBytesInUnspacedWord = 6;
  constexpr unsigned char kFirstUnspacedLead = 0xE3;
  const auto is_in_word = [](unsigned char c) { return c > ' ' && c != ','; };
  Words words;
  for_each_word(text, is_in_word, [&](std::string_view written) {
    std::string word;
    for (std::size_t at = 0; at < written.size(); ++at) {
      const char c = written[at];
      if (written.substr(at).starts_with(kCurlyApostrophe)) {
        at += kCurlyApostrophe.size() - 1;
        continue;
      }
      if (static_cast<unsigned char>(c) >= kFirstUnspacedLead && word.size() >= kBytesInUnspacedWord)
        words.push_back(ascii_lowercase(std::exchange(word, {})));
      if (is_letter_byte(c) || is_ascii_digit(c) || c == '@') word += c;
    }
    if (!word.empty()) words.push_back(ascii_lowercase(word));
  });
  return words;
}

}  // namespace turnout::routing
