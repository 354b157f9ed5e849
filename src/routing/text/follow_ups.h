// Whether a turn makes sense without those before it, and what it says to the assistant's last message,
// judged by its words. The words are English; of another language only the numbers and the length count.
// `bench/run conversations` measures what these rules gain and what they cost.
#pragma once

#include <string>
#include <string_view>

#include "routing/text/conversation.h"

namespace turnout::routing {

// In rising order. The last three say nothing without their context.
enum class ContextDependence {
  kNone,      // it stands alone
  kSlight,    // it may not: "is it refundable?", "and in Paris?", or an answer to a question
  kStrong,    // it hardly does: "the other one", or an answer in three words
  kApproval,  // "yes, do that"
  kRefusal,   // "no, don't"
  kValue,     // "48213", or no text
};

// What a user's reply makes of an offer, or of the user's own earlier request. The last four are in rising
// order of objection.
enum class Attitude {
  kNeutral,
  kConfirms,   // a plain yes to that very thing
  kAgrees,     // a yes that says more, or a yes to an alternative
  kUnclear,    // a few words that may mean yes or no: "hold off for now"
  kReplaces,   // a yes to an alternative to it
  kSetsAside,  // a no that says more: "no, keep it", or "no, on Tuesday"
  kRefuses,    // a plain no
};

// A user's turn, read as a reply to what the assistant said just before.
struct Reply {
  ContextDependence dependence = ContextDependence::kNone;
  std::string_view offer{};  // the assistant's offer or plan, if the turn responds to it
  Attitude on_offer = Attitude::kNeutral;
  bool offer_points_back = false;            // "Shall I cancel it?"
  Attitude on_request = Attitude::kNeutral;  // on what the user had asked for before
  bool gives_a_detail = false;               // it answers a question such as "Which city?"
};

// `said` is what the assistant said just before, or nothing. The result refers to it.
Reply read_reply(std::string_view turn, std::string_view said);

// Whether an offer names nothing but what the request did, as "Shall I close your account?" does after "close
// my account".
bool repeats(std::string_view offer, std::string_view request);

// "Close my account. Actually, never mind."
bool ends_by_taking_back(std::string_view text);
// "Close my account, or rather change my plan."
bool offers_an_alternative(std::string_view text);
bool has_negation(std::string_view text);
// "No" or "no thanks", and not "don't", which can reach into the words after it.
bool is_bare_no(std::string_view text);

ContextDependence context_dependence_of(std::string_view turn, std::string_view said = {});
ContextDependence context_dependence_of(const Conversation& conversation);

// For an LLM: the last turn, after the few before it if it depends on them.
std::string with_its_context(const Conversation& conversation);

}  // namespace turnout::routing
