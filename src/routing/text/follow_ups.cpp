#include "routing/text/follow_ups.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "routing/text/splitting.h"
#include "routing/text/words.h"

namespace turnout::routing {
namespace {

// A longer turn has enough of its own to be read alone, unless it answers a question.
constexpr std::size_t kMaxFollowUpBytes = 240;
constexpr std::size_t kFewWords = 3;

// What the assistant said.

// Only the end of what the assistant said is looked at, so that a long answer takes no longer.
std::string_view closing_part(std::string_view said) {
  return utf8_suffix(said, 2 * kMaxFollowUpBytes);
}

// "Which city?", and not "Anything else?" or "How can I help?".
bool asks_for_a_detail(std::string_view sentence) {
  if (!sentence.ends_with('?')) return false;
  const Words words = plain_words(sentence);
  const bool only_offers_help = has_any(words, " help assist ") && count_subject_words(words) < 2;
  return !has_any(words, " else anything ") && !only_offers_help;
}

// Whether a question that takes a yes or a no is about what should be done, and not about a fact, as "Was
// your card stolen?" is. It speaks of a wish, or starts with its verb: "Book it?".
bool proposes(const Words& question) {
  if (has_any(question, " shall should want like wish need rather prefer proceed continue ahead "))
    return true;
  return count_subject_words({question[0]}) > 0 && has_any(question, " it them this that these the your ");
}

// The last sentence in which the assistant says what it can or will do, or nothing. `verbs` are a list.
std::string_view stated_offer(std::string_view said, std::string_view verbs) {
  for (std::string_view rest = closing_part(said); !rest.empty();) {
    const std::string_view sentence = last_question(rest);
    const Words words = plain_words(sentence);
    const auto offers = [&](const std::string& word, const std::string& next) {
      return (word == "i" || word == "ill") && is_in(verbs, word == "i" ? next : "will");
    };
    if (std::ranges::adjacent_find(words, offers) != words.end() && count_subject_words(words) > 0)
      return sentence;
    rest = trim(std::string_view(rest.begin(), sentence.begin()));
  }
  return {};
}

// Whether two or more lines start with a number or a bullet.
bool lists_steps(std::string_view said) {
  constexpr std::size_t kMaxBytes = 4096;
  std::size_t steps = 0;
  const auto is_in_line = [](char c) { return c != '\n'; };
  for_each_word(utf8_suffix(said, kMaxBytes), is_in_line, [&](std::string_view line) {
    line = trim(line);
    const std::string_view mark = line.substr(0, line.find(' '));
    const bool is_number =
        mark.size() > 1 && is_ascii_digit(mark[0]) && (mark.ends_with('.') || mark.ends_with(')'));
    if (is_number || mark == "-" || mark == "*" || mark == "\u2022") ++steps;
  });
  return steps > 1;
}

// What the assistant's message leaves the user to agree to.
struct Proposal {
  std::string_view offer{};      // a sentence
  bool is_offer_open = false;    // a no would be a no to that, and not to a fact
  std::string_view plan{};       // the whole message, if it lists steps
  bool asks_to_confirm = false;  // "Is that right?" or "Shall I go ahead?", which name no subject
  bool asks_to_act = false;      // the second of those, or "Are you sure?"
  bool is_alternative = false;   // "Shall I keep it instead?"
  bool points_back = false;
  bool has_afterthought = false;  // "Are you sure? We can give you a free month", to which a yes may agree
};

Proposal proposal_in(std::string_view said) {
  const std::string_view closing = last_question(closing_part(said));
  const Words question = closing.ends_with('?') ? plain_words(closing) : Words();
  // A yes to "Anything else?", "Which one?" or "Today or tomorrow?" agrees to nothing.
  const auto opening = question | std::views::take(kFewWords);
  if (!question.empty() && (!asks_for_a_detail(closing) || has_any(question, " or ") ||
                            has_any(Words(opening.begin(), opening.end()), kAsking)))
    return {};
  const std::size_t subject_words = count_subject_words(question);
  // "Are you sure?" is about the user's own request, and what comes before it is a warning.
  const bool warns = question == Words{"sure"} || (has_any(question, " sure ") && question[0] != "sure");
  const bool is_proposal = warns || (!question.empty() && proposes(question));

  Proposal found;
  if (is_proposal && subject_words > 0) found.offer = closing;
  if (!warns && subject_words == 0)
    found.offer = stated_offer(said, question.empty() ? " can could " : " can could will ");
  if (!warns && (!is_proposal || subject_words <= 1) && lists_steps(said)) found.plan = said;
  found.is_offer_open = !found.offer.empty() && (is_proposal || found.offer == closing);

  const Words offer = plain_words(found.offer);
  const auto turns_away = [](const Words& words) { return has_any(words, " instead rather keep "); };
  found.is_alternative =
      turns_away(offer) || (is_proposal && (turns_away(question) || has_any(question, kNo)));
  found.asks_to_confirm = !question.empty() && subject_words == 0 && !found.is_alternative;
  found.asks_to_act = found.asks_to_confirm && is_proposal;
  found.points_back = has_any(offer, " it them this that these ");
  if (!question.empty()) {
    const Words after = plain_words(std::string_view(closing.end(), said.end()));
    found.has_afterthought = turns_away(after) || has_any(after, " can could offer ");
  }
  return found;
}

// What the user said.

// People leave out the question mark, and lead in with "ok" or "and".
bool asks(std::string_view turn, const Words& words) {
  if (turn.find('?') != std::string_view::npos) return true;
  const auto first = std::ranges::find_if_not(words, [](const std::string& word) {
    return is_in(kYes, word) || is_in(kNo, word) || is_in(kLinks, word);
  });
  if (first == words.end()) return false;
  if (*first == "do") return first + 1 != words.end() && is_in(" i you we they ", first[1]);
  return is_in(kAsking, *first) || is_in(kAuxiliaries, *first);
}

// Whether the turn starts by agreeing, whatever it goes on to say.
bool agrees(std::string_view turn, const Words& words) {
  if (words == Words{"why", "not"} || words == Words{"no", "problem"}) return true;
  if (words.empty()) return false;
  const bool says_yes = is_in(" yes yeah yep yup sure ", words[0]);
  if (says_yes && has_any(words, " problem worries ")) return true;
  if (has_any(words, kNo)) return false;
  if (says_yes || asks(turn, words)) return says_yes;
  if (count_subject_words(words) > 0)
    return is_in(kYes, words[0]) && words.size() > 2 && words[1] == "do" && is_in(" it that ", words[2]);
  if (is_in(" do please go lets ", words[0])) return true;
  // "I'm good" and "fine as it is" are polite ways to say no.
  const bool is_content = has_any(words, " fine good great perfect ok okay alright ") &&
                          (has_any(words, " im am were without ") || has_phrase(words, "as", " it is ") ||
                           is_in(" it its all ", words[0]));
  return has_any(words, kYes) && !is_content;
}

Words first_words(std::string_view turn) {
  return plain_words(utf8_prefix(turn, kMaxFollowUpBytes));
}

// What a turn that depends on its context makes of whatever has been proposed.
Attitude attitude_of(std::string_view turn, ContextDependence dependence) {
  const Words words = first_words(turn);
  if (dependence == ContextDependence::kApproval) {
    // "That's okay" may be a polite no, and "sure?" is no answer.
    const bool is_mild = is_in(" that thats ", words[0]) && has_any(words, " fine ok okay alright ");
    return is_mild || turn.find('?') != std::string_view::npos ? Attitude::kAgrees : Attitude::kConfirms;
  }
  if (agrees(turn, words)) return Attitude::kAgrees;
  // A question or a detail carries the matter on.
  if (dependence == ContextDependence::kValue || asks(turn, words) || std::ranges::any_of(words, is_value) ||
      count_subject_words(words) > kFewWords || turn.size() > kMaxFollowUpBytes)
    return Attitude::kNeutral;
  // "No, the other one" still wants one.
  if (dependence == ContextDependence::kRefusal && !has_any(words, " one ones other another "))
    return Attitude::kRefuses;
  return has_any(words, kNo) ? Attitude::kSetsAside : Attitude::kUnclear;
}

// Whether the words say no more than "actually, never mind".
bool takes_back(const Words& words) {
  const bool has_phrase_of_its_own = has_phrase(words, "never", " mind ") || has_any(words, " nevermind ") ||
                                     has_phrase(words, "forget", " it that ") ||
                                     has_phrase(words, "scratch", " that ");
  const auto belongs = [](const std::string& word) {
    return is_in(" never mind nevermind forget scratch it that actually wait no oh ok sorry thanks just ",
                 word);
  };
  return has_phrase_of_its_own && std::ranges::all_of(words, belongs);
}

// "I changed my mind" is also a reason for a request, so it withdraws one only as a whole turn.
bool withdraws_all(std::string_view turn) {
  const Words words = first_words(turn);
  return takes_back(words) || (has_phrase(words, "my", " mind ") && count_subject_words(words) == 1 &&
                               has_any(words, " changed ") && !has_any(words, kYes));
}

bool answers(std::string_view turn, const Words& words, std::string_view said) {
  return asks_for_a_detail(last_question(closing_part(said))) && !asks(turn, words);
}

void take_yes(Attitude yes, const Proposal& proposal, Reply& reply) {
  reply.offer = proposal.plan.empty() ? proposal.offer : proposal.plan;
  const bool was_asked = proposal.asks_to_confirm || reply.offer.ends_with('?');
  // What follows these words is what the user will not get.
  if (proposal.plan.empty()) {
    const std::string lower = ascii_lowercase(reply.offer);
    reply.offer = reply.offer.substr(0, std::min(lower.find(" instead of "), lower.find(" rather than ")));
  }
  if (!reply.offer.empty()) reply.on_offer = was_asked && !proposal.is_alternative ? yes : Attitude::kAgrees;
  if (proposal.asks_to_confirm) reply.on_request = yes;
  if (proposal.is_alternative) reply.on_request = Attitude::kReplaces;
  if (proposal.asks_to_act && proposal.has_afterthought) reply.on_request = Attitude::kUnclear;
}

void take_other_answer(Attitude attitude, const Proposal& proposal, Reply& reply) {
  // To turn an alternative down leaves the request as it was.
  if (proposal.is_alternative) return;
  if (proposal.asks_to_act) reply.on_request = attitude;
  if (!proposal.is_offer_open) return;
  reply.offer = proposal.offer;
  reply.on_offer = attitude;
  reply.offer_points_back = proposal.points_back;
}

}  // namespace

Reply read_reply(std::string_view turn, std::string_view said) {
  Reply reply{context_dependence_of(turn, said)};
  if (withdraws_all(turn))
    return {.dependence = ContextDependence::kRefusal, .on_request = Attitude::kRefuses};
  if (reply.dependence == ContextDependence::kNone || said.empty()) return reply;
  const Attitude attitude = attitude_of(turn, reply.dependence);
  if (attitude == Attitude::kConfirms || attitude == Attitude::kAgrees) {
    take_yes(attitude, proposal_in(said), reply);
    return reply;
  }
  if (attitude != Attitude::kNeutral) take_other_answer(attitude, proposal_in(said), reply);
  if (reply.dependence == ContextDependence::kValue && trim(turn).size() <= 1) {
    // A digit picks from a menu, as in "1 for yes and 2 for no", and silence confirms nothing.
    const bool is_digit = !trim(turn).empty();
    if (proposal_in(said).asks_to_act || has_any(plain_words(closing_part(said)), " yes confirm "))
      reply.on_request = is_digit ? Attitude::kUnclear : Attitude::kAgrees;
    else if (is_digit)
      reply.on_request = Attitude::kAgrees;
  }
  reply.gives_a_detail = attitude <= Attitude::kUnclear && reply.on_offer == Attitude::kNeutral &&
                         reply.on_request < Attitude::kUnclear && answers(turn, first_words(turn), said);
  return reply;
}

bool repeats(std::string_view offer, std::string_view request) {
  Words added = first_words(offer);
  const Words said = first_words(request);
  const std::size_t subject_words = count_subject_words(added);
  std::erase_if(added, [&](const std::string& word) { return std::ranges::count(said, word) > 0; });
  return subject_words > 0 && count_subject_words(added) == 0 && std::ranges::none_of(added, is_value);
}

bool ends_by_taking_back(std::string_view text) {
  constexpr std::size_t kMaxBytes = 24;
  text = trim(text, ".!? \t\r\n");
  const std::size_t mark = text.find_last_of(".!?,;");
  return mark != std::string_view::npos && text.size() - mark <= kMaxBytes &&
         takes_back(plain_words(text.substr(mark + 1)));
}

bool offers_an_alternative(std::string_view text) {
  return has_any(plain_words(text), " rather instead ");
}

bool has_negation(std::string_view text) {
  const Words words = plain_words(text);
  return has_any(words, " no not dont never nevermind ");
}

bool is_bare_no(std::string_view text) {
  const Words words = first_words(text);
  const auto is_polite = [](const std::string& word) {
    return is_in(" no nope nah thanks thank you ", word);
  };
  return has_any(words, kNo) && std::ranges::all_of(words, is_polite);
}

ContextDependence context_dependence_of(std::string_view turn, std::string_view said) {
  const Words words = first_words(turn);
  const bool is_question = asks(turn, words);
  const bool is_answer = answers(turn, words, said);
  if (turn.size() > kMaxFollowUpBytes)
    return is_answer ? ContextDependence::kSlight : ContextDependence::kNone;
  if (trim(turn).empty()) return ContextDependence::kValue;

  const std::size_t subject_words = count_subject_words(words);
  if (subject_words == 0) {
    if (agrees(turn, words)) return ContextDependence::kApproval;
    if (!is_question && has_any(words, kNo)) return ContextDependence::kRefusal;
    if (!is_question && std::ranges::any_of(words, is_value)) return ContextDependence::kValue;
    return ContextDependence::kStrong;
  }
  if (is_answer) return words.size() <= kFewWords ? ContextDependence::kStrong : ContextDependence::kSlight;
  // A question with two words of substance is usually whole: "why is the sky blue".
  const std::size_t max_subject_words = has_any(words, kPointers) ? kFewWords : is_question ? 1 : 2;
  return subject_words <= max_subject_words ? ContextDependence::kSlight : ContextDependence::kNone;
}

ContextDependence context_dependence_of(const Conversation& conversation) {
  return context_dependence_of(conversation.last(), conversation.question());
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
