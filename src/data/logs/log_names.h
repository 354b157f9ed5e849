// What logs and chat exports call their columns and keys, beyond the names that examples have.
#pragma once

#include <optional>
#include <string_view>

#include "data/syntax/value.h"

namespace turnout::data {

enum class LogRole {
  kOther,
  kText,        // a name too vague for examples, such as "body"
  kHolder,      // an object that may have the request in it
  kTranscript,  // a whole conversation
  kRows,        // a list of rows
  kSpeaker,
  kRole,  // a speaker, or a user's job
  kKind,  // a speaker, or any other kind of thing
  kIsCustomer,
  kIsAgent,
  kConversation,  // its id
  kTime,
};

// Some names have several roles.
bool has_log_role(std::string_view name, LogRole role);

// How likely a column of that name is the text, from 0 for our own word. Nothing if it is not one.
std::optional<int> text_rank(std::string_view name);

// Whether examples or logs have a column of that name.
bool is_known_column(std::string_view name);

enum class Side { kUnknown, kCustomer, kAgent, kSystem };

// A speaker is a word such as "visitor" or "outbound", or an object with one as its role or type.
Side side_of(const Value& speaker);

}  // namespace turnout::data
