// Whether a turn makes sense without those before it, judged by its words. The words are English; of another
// language only the numbers and the length count.
#pragma once

#include <string>
#include <string_view>

#include "routing/text/conversation.h"

namespace turnout::routing {

// In rising order. The last three say nothing without their context.
enum class ContextDependence {
  kNone,      // it stands alone
  kSlight,    // it may not: "is it refundable?"
  kStrong,    // it hardly does: "and in Paris?", or a short answer to a question
  kApproval,  // "yes, do that"
  kRefusal,   // "no, don't"
  kValue,     // "48213", or no text
};

// `question` is what the assistant said just before, or nothing.
ContextDependence context_dependence_of(std::string_view turn, std::string_view question = {});
ContextDependence context_dependence_of(const Conversation& conversation);

// Whether the last turn is a statement, after the assistant has asked for something in particular.
bool gives_a_detail(const Conversation& conversation);
// "Are you sure?" or "Shall I go ahead?", and not "Anything else?".
bool only_asks_to_confirm(std::string_view question);

// Whether the turn starts by agreeing, whatever it goes on to say.
bool agrees(std::string_view turn);

// What the assistant has just offered, without its "Shall I". Empty if that names no subject.
std::string_view offer_in(std::string_view question);

// For an LLM: the last turn, after the few before it if it depends on them.
std::string with_its_context(const Conversation& conversation);

}  // namespace turnout::routing
