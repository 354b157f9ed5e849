// Tells a request, and the conditions on it, from what may withdraw it, judged by English words.
#pragma once

#include <string_view>

namespace turnout::routing {

// The order or question that a text's negations only qualify: "book a flight" in "book a flight without a
// layover". It is the longest, and ends before any negation. Empty if the text has no negation, has no order
// or question, or may take it back.
std::string_view task_under_conditions(std::string_view text);

// Whether a text is English and has no word by which people decline. False for a short one, which can do
// without: "closing my account is the last thing I want".
bool is_plain_request(std::string_view text);

}  // namespace turnout::routing
