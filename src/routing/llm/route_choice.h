#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "routing/llm/chat.h"
#include "routing/llm/route_card.h"

namespace turnout::routing {

// Asking an LLM which of some routes a text belongs to. It sends nothing.
class RouteChoice {
 public:
  // Goes up when a change to the prompt or to the reading of answers could move a decision.
  static constexpr int kVersion = 1;
  // Of a longer text, the start and the end are sent.
  static constexpr std::size_t kMaxTextBytes = 8000;

  struct Answer {
    std::optional<std::size_t> route{};  // its place among the cards
    bool declined = false;               // it said that none fits, as opposed to something unreadable
  };

  explicit RouteChoice(std::span<const RouteCard> cards);

  // All but the text is the same from call to call and comes first, so that an endpoint can cache it.
  Chat chat(std::string_view text) const;
  Answer read(std::string_view answer) const;

 private:
  std::optional<std::size_t> find_name(std::string_view written) const;
  std::optional<std::size_t> find_in_line(std::string_view line) const;

  std::vector<std::string> names_;  // the routes', then the word for none of them
  std::vector<std::string> keys_;   // of each name
  std::string instructions_;
  int answer_tokens_;
};

}  // namespace turnout::routing
