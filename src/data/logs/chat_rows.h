// A chat export that has a row for each message: whose it is, and what was said before it.
#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/logs/log_names.h"
#include "data/logs/records.h"
#include "turnout/request.h"

namespace turnout::data {

// How many messages of a conversation are kept, with the last.
inline constexpr std::size_t kKeptMessages = 8;

// The message with only the two ends of a long text, to bound memory.
Message shortened(const Message& message);

class ChatRows {
 public:
  ChatRows() = default;
  // Finds the columns from the first rows. Without one for the speaker, every row is a request by itself.
  explicit ChatRows(const std::deque<Record>& sample);

  // Words for the layout, each part after "; ".
  std::string describe_columns() const;

  // Puts the earlier turns before the row's one message. Returns false if it is not the customer's.
  bool take(const Value& row, std::string_view where, Request& request);

 private:
  using Conversations = std::unordered_map<std::string, std::vector<Message>>;

  void find_speaker(const std::deque<Record>& sample, const Value& row);
  std::vector<Message>& turns_of(const std::string& id);

  std::string speaker_;
  LogRole speaker_role_ = LogRole::kOther;
  Side unnamed_ = Side::kUnknown;  // the side of a speaker such as "Maria"
  bool has_unnamed_ = false;
  std::string conversation_;
  bool is_newest_first_ = false;
  // When the recent ones grow too large they become the older ones, and those are forgotten.
  Conversations recent_;
  Conversations older_;
  std::size_t recent_bytes_ = 0;
};

}  // namespace turnout::data
