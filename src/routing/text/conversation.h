#pragma once

#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/request.h"

namespace turnout::routing {

// The tags in which coding agents and other harnesses put text that no person wrote.
// The list only grows, at its end.
std::vector<std::string> usual_harness_tags();

// A stored list that was the usual one in its day becomes today's. Any other was chosen, and stays.
std::vector<std::string> up_to_date(std::vector<std::string> tags);

// Throws a UsageError for a name that could not be a tag's.
void check_harness_tags(std::span<const std::string> tags);

struct Turn {
  bool by_user;
  std::string_view text;
};

// What the user and the assistant have said, without harness blocks. The request outlives it.
class Conversation {
 public:
  static constexpr std::size_t kMaxEarlier = 16;

  Conversation(const Request& request, std::span<const std::string> harness_tags);
  Conversation(Conversation&&) = default;

  // The last user message; empty if there is none, or it has no text.
  std::string_view last() const { return last_; }
  // The turns before it that have text, latest first.
  std::span<const Turn> earlier() const { return earlier_; }
  // What the assistant said just before the last turn, or nothing.
  std::string_view question() const {
    return earlier_.empty() || earlier_[0].by_user ? "" : earlier_[0].text;
  }
  // Whether a tool has answered since, so that the last user message is not news.
  bool is_in_tool_loop() const { return is_in_tool_loop_; }

 private:
  std::string_view cleaned(std::string_view text, std::span<const std::string> tags);

  std::string_view last_;
  std::vector<Turn> earlier_;
  bool is_in_tool_loop_ = false;
  std::list<std::string> owned_;
};

}  // namespace turnout::routing
