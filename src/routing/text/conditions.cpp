#include "routing/text/conditions.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/utf8.h"
#include "routing/text/splitting.h"
#include "routing/text/words.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kMaxBytesOfRequest = 4000;

constexpr std::string_view kNegations =
    " no not never without avoid avoiding none neither nothing cannot dont doesnt didnt isnt arent wasnt "
    "werent cant wont shouldnt mustnt hasnt havent ";
// Any word is taken for a verb if one of these follows it.
constexpr std::string_view kObjects = " a an the this that these those my our me it all every each some ";
// These often have an object with no such word.
constexpr std::string_view kVerbs =
    " add build calculate clean compute convert create debug describe determine evaluate explain find fix "
    "implement integrate make prove refactor rename rewrite show simplify solve summarise summarize "
    "translate update write ";
// These order that nothing be done, or start a report: "found my card".
constexpr std::string_view kNoOrders =
    " cancel keep leave let stay hold stop skip forget ignore disregard spare save scratch drop withdraw "
    "undo got "
    "found lost had paid sent bought made took did know because since though although while until ";
constexpr std::string_view kSecondThoughts =
    " actually wait sorry oops mind nevermind nah nope scratch forget ignore disregard bother anymore longer "
    "thought thoughts kidding asked meant necessary way ";
// These may turn a request down, or say that the need for it has gone. One too many only leaves a text to the
// probe.
constexpr std::string_view kWordsOfRefusal =
    " couldnt wouldnt neednt hadnt aint nobody nor nowhere cancel cancelled canceled keep leave stay hold "
    "stop stopped quit skip spare save drop withdraw undo refuse decline refrain postpone rather prefer "
    "instead against off enough unnecessary needless pointless unwanted already know found fine ok okay "
    "working works solved resolved sorted mistake mistakenly ";
// Other languages hardly have these. "A", "in" and "me" are words of many.
constexpr std::string_view kOnlyEnglish = " the this that these it with you your what how and from ";

struct Clause {
  std::string_view text;
  Words words;
};

// A colon ends one too, since it often comes between a request and its condition or its document.
std::vector<Clause> clauses_with_words(std::string_view text) {
  std::vector<Clause> clauses;
  for (std::string_view rest : clauses_of(text)) {
    while (!rest.empty()) {
      const std::string_view part = rest.substr(0, rest.find(": "));
      clauses.push_back({part, plain_words(part)});
      rest = trim(rest.substr(std::min(part.size() + 1, rest.size())));
    }
  }
  return clauses;
}

std::string_view before_negation(std::string_view clause) {
  for (std::size_t at = 0; at < clause.size();) {
    const std::size_t end = std::min(clause.find(' ', at), clause.size());
    if (has_any(plain_words(clause.substr(at, end - at)), kNegations)) return trim(clause.substr(0, at));
    at = end + 1;
  }
  return clause;
}

bool is_order(std::span<const std::string> words) {
  const auto skip = [&](std::string_view list) {
    const bool is_next = !words.empty() && is_in(list, words[0]);
    if (is_next) words = words.subspan(1);
    return is_next;
  };
  skip(" ok okay now so ");
  if (skip(" can could would will ") && !skip(" you ")) return false;
  if (skip(" i id ")) {
    if (!skip(" want need like ")) return false;
    skip(" you ");
    if (!skip(" to ")) return true;
  }
  skip(" please just kindly ");
  if (words.size() < 2) return false;
  const std::string& verb = words[0];
  if (is_in(kVerbs, verb)) return true;
  return is_in(kObjects, words[1]) && count_subject_words({verb}) > 0 && !is_in(kNoOrders, verb) &&
         !verb.ends_with("ed") && !verb.ends_with("ing");
}

bool is_question(const Words& words) {
  const std::size_t first = is_in(" in for at by ", words[0]) && words.size() > 1 ? 1 : 0;
  // "Why would I want a refund?" and "what now that my card is not lost?" may well decline.
  return is_in(kAsking, words[first]) &&
         (!has_any(words, " i my said ") || has_phrase(words, "how", " do can "));
}

// "Don't go and book a flight", or "don't cancel the order, refund the card or close the account".
bool is_in_reach(const Clause& earlier, const Clause& clause, std::string_view text) {
  const std::string_view between(earlier.text.end(), clause.text.begin());
  if (!has_any(earlier.words, " dont not never ") ||
      between.find_first_of(".:;!\n") != std::string_view::npos)
    return false;
  return !between.starts_with(',') || count_subject_words(earlier.words) == 0 ||
         has_any(plain_words({earlier.text.end(), text.end()}), " or nor and ");
}

// A condition names something that the task does not. "Don't" and "don't book it" name nothing.
bool may_withdraw(const Clause& later, const Words& task) {
  Words own = later.words;
  std::erase_if(own, [&](const std::string& word) {
    return std::ranges::count(task, word) > 0 || is_in(kNegations, word) || is_in(" yet really ", word);
  });
  if (!has_any(later.words, kNegations))
    return later.words.size() <= 4 && has_any(later.words, kSecondThoughts);
  const bool names_nothing = count_subject_words(own) == 0 && std::ranges::none_of(own, is_value);
  return names_nothing || has_any(own, kSecondThoughts) || has_phrase(own, "after", " all ") ||
         has_phrase(own, "any", " more ");
}

}  // namespace

std::string_view task_under_conditions(std::string_view text) {
  if (text.size() > kMaxBytesOfRequest || !has_any(plain_words(text), kNegations)) return {};
  const std::vector<Clause> clauses = clauses_with_words(text);
  std::string_view task;
  std::size_t place = 0;
  for (std::size_t at = 0; at < clauses.size(); ++at) {
    const std::string_view start = before_negation(clauses[at].text);
    const Words words = plain_words(start);
    if (start.size() <= task.size() || count_subject_words(words) == 0) continue;
    const auto reaches = [&](const Clause& earlier) { return is_in_reach(earlier, clauses[at], text); };
    if (is_question(words) || (is_order(words) && std::none_of(clauses.data(), &clauses[at], reaches))) {
      task = start;
      place = at;
    }
  }
  if (task.empty()) return {};

  const Words words = plain_words(task);
  const std::string_view rest(task.end(), clauses[place].text.end());
  const auto withdraws = [&](const Clause& later) { return may_withdraw(later, words); };
  // The rest of its own clause may be no more than a value: "find a prime that is not 2".
  const bool is_withdrawn = has_any(plain_words(rest), kSecondThoughts) ||
                            std::ranges::any_of(std::span(clauses).subspan(place + 1), withdraws);
  return is_withdrawn ? std::string_view() : task;
}

bool is_plain_request(std::string_view text) {
  constexpr std::size_t kMinWords = 10;
  if (text.size() > kMaxBytesOfRequest) return false;
  const Words words = plain_words(text);
  return words.size() >= kMinWords && has_any(words, kOnlyEnglish) && !has_any(words, kNegations) &&
         !has_any(words, kSecondThoughts) && !has_any(words, kWordsOfRefusal) &&
         !has_phrase(words, "after", " all ") && !has_phrase(words, "pass", " on ");
}

}  // namespace turnout::routing
