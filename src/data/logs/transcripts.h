// Whole conversations, as ShareGPT, ChatGPT and help desks export them.
#pragma once

#include <string_view>
#include <vector>

#include "data/syntax/value.h"
#include "turnout/request.h"

namespace turnout::data {

// Whether it is a list whose items say who speaks, or the tree that ChatGPT calls "mapping".
bool holds_turns(const Value& value);

// Gives the turns that have a text, under the roles "user", "assistant" and "system". Throws for a speaker
// who could be on either side.
std::vector<Message> parse_transcript(const Value& turns, const Value& row, std::string_view where);

}  // namespace turnout::data
