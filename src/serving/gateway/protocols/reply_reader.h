#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "serving/gateway/protocols/protocol.h"
#include "serving/gateway/spend/prices.h"

namespace turnout::serving::gateway {

// Picks ids and token counts out of a reply as it passes: JSON or a stream of events, cut anywhere, of any
// length, in constant memory. It ignores what it cannot read.
class ReplyReader {
 public:
  struct Id {
    enum class Kind { kReply, kCall, kItem };  // an item is known by its id, or by its sealed string

    Kind kind;
    std::string text;

    bool operator==(const Id&) const = default;
  };

  // Of each kind, so that none crowds out another. Some servers give each chunk of a chat an id of its own.
  static constexpr std::array<std::size_t, 3> kMaxIds{8, 128, 128};

  ReplyReader(const Protocol& protocol, bool is_event_stream)
      : protocol_(protocol), is_event_stream_(is_event_stream) {}

  // Returns the ids that end in these bytes and are new.
  std::vector<Id> read(std::string_view bytes);
  // The last counts that it has seen, since some servers send running totals.
  Usage usage() const;
  // The same, with what the reply left out estimated from the bytes of its text and of the request's.
  Usage usage_or_estimate(std::size_t request_bytes) const;

 private:
  ReplyField field_at(std::size_t depth) const {
    return depth < fields_.size() ? fields_[depth] : ReplyField::kOther;
  }
  bool is_at_top(std::size_t depth) const {
    return depth == 1 ||
           (depth == 2 && (fields_[1] == ReplyField::kReply || fields_[1] == ReplyField::kOpening));
  }
  bool is_usage(std::size_t depth) const { return field_at(depth) == ReplyField::kUsage && is_at_top(depth); }
  bool is_in_arguments() const;
  void add_text(std::string_view text);
  void read_escape(char c);
  void read_mark(char c);
  void read_digit(char c);
  void end_value(std::vector<Id>& ids);

  const Protocol& protocol_;
  bool is_event_stream_;
  std::array<ReplyField, 8> fields_{};  // the field being read in each open object, by its depth from 1
  std::size_t depth_ = 0;
  std::string text_;  // the start of the last string
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  int hex_digits_left_ = 0;  // of an escape
  char code_ = 0;            // the last two of those so far
  bool follows_colon_ = false;
  bool is_line_empty_ = true;
  std::int64_t number_ = 0;
  std::array<std::vector<std::uint64_t>, kMaxIds.size()> seen_;
  Usage usage_;
  std::size_t text_bytes_ = 0;
};

}  // namespace turnout::serving::gateway
