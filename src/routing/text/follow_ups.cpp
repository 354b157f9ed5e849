#include "routing/text/follow_ups.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "routing/text/splitting.h"

namespace turnout::routing {
namespace {

using Words = std::vector<std::string>;

// A longer turn has enough of its own to be read alone.
constexpr std::size_t kMaxFollowUpBytes = 240;
constexpr std::size_t kFewWords = 3;
constexpr std::size_t kWordsInEllipsis = 6;
constexpr std::size_t kSubjectWordsInFollowUp = 3;

// Each list has a space before and after every word.
constexpr std::string_view kYes =
    " yes yeah yep yup ya y ok okay k sure alright absolutely definitely certainly correct right exactly "
    "confirm confirmed approve approved agreed proceed continue lgtm fine good great perfect sounds works "
    "ahead ";
constexpr std::string_view kNo = " no nope nah n not dont never nevermind wrong ";
constexpr std::string_view kLinks = " and or also but then plus same only just except instead make ";
constexpr std::string_view kPrepositions =
    " in at on for from to with without by around about under over before after ";
constexpr std::string_view kPointers =
    " it its that thats this those these them they their theirs there one ones he she him his her again too "
    "instead else another other others same more either both ";
constexpr std::string_view kAsking = " what whats which where when who how why ";
constexpr std::string_view kAuxiliaries =
    " is are was were do does did can could will would should shall may have has ";
constexpr std::string_view kFillerWords =
    " a an the i im id ill me my we us our you your be am of so as if please pls thanks thank go lets let "
    "like want need now well very much all any anything something help assist today first second third last "
    "next mind that ";

bool is_in(std::string_view list, std::string_view word) {
  for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (list[at - 1] == ' ' && list[at + word.size()] == ' ') return true;
  }
  return false;
}

bool has_any(const Words& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_in(list, word); });
}

// A number, a code or an address.
bool is_value(const std::string& word) {
  return word.find_first_of("0123456789@") != std::string::npos;
}

std::size_t count_subject_words(const Words& words) {
  return std::ranges::count_if(words, [](const std::string& word) {
    constexpr std::array kLists{kYes,      kNo,     kLinks,       kPrepositions,
                                kPointers, kAsking, kAuxiliaries, kFillerWords};
    return !is_value(word) &&
           std::ranges::none_of(kLists, [&](std::string_view list) { return is_in(list, word); });
  });
}

bool names_subject(const Words& words) {
  return count_subject_words(words) > 0;
}

// The words between spaces and commas, in lower case and without their punctuation, so that "don't" and
// "AB-12" are one word each. A script without spaces has about a word to two characters.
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

// Only the end of what the assistant said is looked at, so that a long answer takes no longer.
std::string_view closing_question(std::string_view said) {
  return last_question(utf8_suffix(said, 2 * kMaxFollowUpBytes));
}

// "Which city?", and not "Anything else?" or "How can I help?".
bool asks_for_a_detail(std::string_view said) {
  const std::string_view sentence = closing_question(said);
  return sentence.ends_with('?') && !has_any(plain_words(sentence), " help assist else anything ");
}

}  // namespace

ContextDependence context_dependence_of(std::string_view turn, std::string_view question) {
  if (turn.size() > kMaxFollowUpBytes) return ContextDependence::kNone;
  const Words words = plain_words(turn);
  if (words.empty()) return ContextDependence::kValue;
  const std::string& first = words[0];
  const bool asks = is_in(kAsking, first) || turn.find('?') != std::string_view::npos;
  const std::size_t subject_words = count_subject_words(words);
  if (subject_words == 0 && agrees(turn)) return ContextDependence::kApproval;
  if (subject_words == 0 && !asks && has_any(words, kNo)) return ContextDependence::kRefusal;
  if (subject_words == 0 && !asks && std::ranges::any_of(words, is_value)) return ContextDependence::kValue;

  const bool what_about = words.size() > 1 && is_in(kAsking, first) && words[1] == "about";
  const bool goes_on = what_about || is_in(kLinks, first) || is_in(kPrepositions, first) ||
                       is_in(kYes, first) || is_in(kNo, first);
  const bool answers = !asks && asks_for_a_detail(question);
  // "And in Paris?" has no request of its own, and "also book a flight" has.
  const bool adds_a_detail = what_about || is_in(kPrepositions, first) ||
                             (words.size() > 1 && is_in(kPrepositions, words[1])) ||
                             (subject_words < 2 && !has_any(words, " my "));
  if ((goes_on && adds_a_detail && words.size() <= kWordsInEllipsis) ||
      (answers && words.size() <= kFewWords))
    return ContextDependence::kStrong;
  if (subject_words > kSubjectWordsInFollowUp) return ContextDependence::kNone;
  return goes_on || answers || words.size() < kFewWords || has_any(words, kPointers)
             ? ContextDependence::kSlight
             : ContextDependence::kNone;
}

bool gives_a_detail(const Conversation& conversation) {
  return conversation.last().find('?') == std::string_view::npos &&
         asks_for_a_detail(conversation.question());
}

bool only_asks_to_confirm(std::string_view question) {
  const Words words = plain_words(closing_question(question));
  return asks_for_a_detail(question) && !names_subject(words) && !has_any(words, kNo) &&
         !has_any(words, " instead ");
}

ContextDependence context_dependence_of(const Conversation& conversation) {
  return context_dependence_of(conversation.last(), conversation.question());
}

bool agrees(std::string_view turn) {
  const Words words = plain_words(utf8_prefix(turn, kMaxFollowUpBytes));
  if (words == Words{"why", "not"}) return true;
  if (words.empty()) return false;
  const bool says_yes = is_in(" yes yeah yep yup sure ", words[0]);
  if (says_yes && has_any(words, " problem worries ")) return true;
  if (has_any(words, kNo) || is_in(kAsking, words[0]) || turn.find('?') != std::string_view::npos)
    return says_yes && !has_any(words, kNo);
  if (names_subject(words))
    return says_yes ||
           (is_in(kYes, words[0]) && words.size() > 2 && words[1] == "do" && is_in(" it that ", words[2]));
  return has_any(words, kYes) || is_in(" do please go lets ", words[0]);
}

std::string_view offer_in(std::string_view question) {
  // Any other question may be about a fact, as "Was your card stolen?" is.
  constexpr std::array kOpenings{"would you like me to ",
                                 "do you want me to ",
                                 "sure you want to ",
                                 "would you like to ",
                                 "do you want to ",
                                 "would you like ",
                                 "would you also like ",
                                 "do you want ",
                                 "do you also want ",
                                 "do you need ",
                                 "want me to ",
                                 "shall i ",
                                 "shall we ",
                                 "should i ",
                                 "how about ",
                                 "i can ",
                                 "i could "};
  std::string_view sentence = closing_question(question);
  const std::string lower = ascii_lowercase(sentence);
  for (const std::string_view opening : kOpenings) {
    if (const std::size_t at = lower.find(opening);
        at != std::string::npos && (at == 0 || lower[at - 1] == ' ')) {
      sentence.remove_prefix(at + opening.size());
      return names_subject(plain_words(sentence)) ? sentence : std::string_view();
    }
  }
  return {};
}

std::string with_its_context(const Conversation& conversation) {
  constexpr std::size_t kTurns = 4;
  constexpr std::size_t kBytes = 400;
  if (conversation.earlier().empty() || context_dependence_of(conversation) == ContextDependence::kNone)
    return std::string(conversation.last());
  std::string text;
  for (const Turn& turn : conversation.earlier() | std::views::take(kTurns) | std::views::reverse) {
    text.append(turn.by_user ? "User: " : "Assistant: ")
        .append(turn.by_user ? utf8_prefix(turn.text, kBytes) : utf8_suffix(turn.text, kBytes))
        .append("\n");
  }
  return text.append("User: ").append(conversation.last());
}

}  // namespace turnout::routing
