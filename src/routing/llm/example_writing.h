// Makes the chat that asks an LLM for examples of a route, and reads its reply. The caller sends it.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "routing/llm/chat.h"
#include "routing/llm/route_card.h"

namespace turnout::routing {

enum class Purpose { kTraining, kTest };

struct WritingTask {
  Purpose split;
  const RouteCard& route;  // its examples are the seeds
  std::span<const std::string> tools;
  std::span<const std::string> other_routes;  // whose words a test example may borrow
  std::span<const std::string> written;       // not to be repeated
  std::size_t count;
};

Chat writing_chat(const WritingTask& task);

// The items of a list, numbered or not, or the strings of a JSON array.
std::vector<std::string> read_written(const ChatReply& reply);

}  // namespace turnout::routing
