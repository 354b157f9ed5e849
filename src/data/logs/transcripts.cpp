#include "data/logs/transcripts.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/logs/log_names.h"

namespace turnout::data {
namespace {

// Of several, such as a name and a direction, the one that tells the side.
const Value* speaker_in(const Value& turn) {
  if (!turn.is_map()) return nullptr;
  const Value* unknown = nullptr;
  for (const Value& entry : turn.items) {
    const bool is_speaker =
        has_log_role(entry.key, LogRole::kRole) || has_log_role(entry.key, LogRole::kSpeaker);
    if ((is_speaker || entry.key == "type") && side_of(entry) != Side::kUnknown) return &entry;
    if (is_speaker) unknown = &entry;
  }
  return unknown;
}

// Parts without text, such as images, are left out.
std::string words_in(const Value& content) {
  if (content.is_text()) return content.text;
  std::string words;
  if (content.is_list()) {
    for (const Value& part : content.items) {
      const std::string more = words_in(part);
      words += words.empty() || more.empty() ? more : '\n' + more;
    }
  }
  for (const std::string_view key : {"content", "text", "value", "message", "utterance", "body", "parts"}) {
    if (const Value* inner = content.get(key); inner != nullptr && words.empty()) words = words_in(*inner);
  }
  return words;
}

// The tree has a branch for each message that was edited. The one that the user kept ends at "current_node".
std::vector<const Value*> kept_branch(const Value& mapping, const Value& row) {
  std::unordered_map<std::string_view, const Value*> nodes;
  for (const Value& node : mapping.items) nodes[node.key] = &node;
  std::string id = row.text_of("current_node");
  if (!nodes.contains(id) && !mapping.items.empty()) id = mapping.items.back().key;
  std::vector<const Value*> turns;
  // Each node is taken out, so that a circle ends.
  while (const auto node = nodes.extract(id)) {
    if (const Value* message = node.mapped()->get("message")) turns.push_back(message);
    id = node.mapped()->text_of("parent");
  }
  std::ranges::reverse(turns);
  return turns;
}

}  // namespace

bool holds_turns(const Value& value) {
  if (value.is_map()) {
    return value.key == "mapping" && std::ranges::any_of(value.items, [](const Value& node) {
             return node.find("message") != nullptr;
           });
  }
  return std::ranges::any_of(value.items, [](const Value& turn) { return speaker_in(turn) != nullptr; });
}

std::vector<Message> parse_transcript(const Value& turns, const Value& row, std::string_view where) {
  std::vector<const Value*> ordered;
  if (turns.is_map()) {
    ordered = kept_branch(turns, row);
  } else {
    for (const Value& turn : turns.items) ordered.push_back(&turn);
  }
  std::vector<Message> messages;
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    std::string words = words_in(*ordered[i]);
    const Value* speaker = speaker_in(*ordered[i]);
    // An item with a type and no speaker is a call to a tool, or the like.
    if (trim(words).empty() || (speaker == nullptr && ordered[i]->find("type") != nullptr)) continue;
    const Side side = speaker == nullptr ? Side::kUnknown : side_of(*speaker);
    if (side == Side::kUnknown) {
      fail("{}: turn {} is from {}, who may be the customer or the agent; write user or assistant", where,
           i + 1, speaker == nullptr ? "nobody" : describe(*speaker));
    }
    const char* role = side == Side::kCustomer ? "user" : side == Side::kAgent ? "assistant" : "system";
    messages.push_back({role, std::move(words)});
  }
  return messages;
}

}  // namespace turnout::data
