#include "serving/gateway/reply_reader.h"

#include <algorithm>

#include "base/hash.h"
#include "base/utf8.h"

namespace turnout::serving::gateway {

std::vector<ReplyReader::Id> ReplyReader::read(std::string_view bytes) {
  std::vector<Id> ids;
  for (const char c : bytes) {
    if (c == '\n' && is_event_stream_) {
      // Each event starts afresh, so that a comment or a damaged event spoils no other.
      if (is_line_empty_) depth_ = 0;
      is_line_empty_ = true;
      is_in_string_ = is_escaped_ = false;
      continue;
    }
    is_line_empty_ = is_line_empty_ && c == '\r';
    if (!is_in_string_) {
      read_mark(c);
    } else if (!is_escaped_ && c == '"') {
      is_in_string_ = false;
      if (follows_colon_) end_value(ids);
    } else {
      // The only escape in ids is "\/", so dropping the backslash decodes it.
      is_escaped_ = !is_escaped_ && c == '\\';
      if (!is_escaped_ && text_.size() < kMaxIdBytes) text_ += c;
      if (!is_escaped_ && follows_colon_ && field_at(depth_) == ReplyField::kText) ++text_bytes_;
    }
  }
  return ids;
}

void ReplyReader::read_mark(char c) {
  if (c == '{') {
    if (++depth_ < fields_.size()) fields_[depth_] = ReplyField::kOther;
    follows_colon_ = false;
  } else if (depth_ == 0) {
    return;
  } else if (c == '"') {
    is_in_string_ = true;
    text_.clear();
  } else if (c == ':') {
    if (depth_ < fields_.size()) fields_[depth_] = protocol_.reply_field(text_);
    follows_colon_ = true;
    number_ = 0;
  } else if (is_ascii_digit(c)) {
    read_digit(c);
  } else if (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
    depth_ -= c == '}' ? 1 : 0;
    follows_colon_ = false;
  }
}

void ReplyReader::read_digit(char c) {
  constexpr std::int64_t kMaxTokens = 1'000'000'000;
  const bool is_detail = field_at(depth_ - 1) == ReplyField::kInputDetails;
  if (!follows_colon_ || !is_usage(depth_ - (is_detail ? 2 : 1))) return;
  number_ = std::min(kMaxTokens, number_ * 10 + (c - '0'));
  const ReplyField field = field_at(depth_);
  if (field == ReplyField::kInputTokens && !is_detail) usage_.input = number_;
  if (field == ReplyField::kOutputTokens && !is_detail) usage_.output = number_;
  // A reply may give these under two names, with the same count or with a zero for one.
  if (field == ReplyField::kCachedTokens) usage_.cached = std::max(usage_.cached, number_);
  if (field == ReplyField::kWrittenTokens) usage_.written = std::max(usage_.written, number_);
}

// Some servers report zeros for what they do not count.
Usage ReplyReader::usage_or_estimate(std::size_t request_bytes) const {
  constexpr std::size_t kBytesOfToken = 4;
  Usage usage = usage_;
  // Anthropic counts the cache's tokens apart from the input, and a proxy may not have added them.
  if (usage.cached + usage.written > usage.input)
    usage.input += usage.written + (usage.cached > usage.input ? usage.cached : 0);
  const auto estimate = [&](std::int64_t& tokens, std::size_t bytes) {
    if (tokens > 0 || bytes == 0) return;
    tokens = static_cast<std::int64_t>((bytes + kBytesOfToken - 1) / kBytesOfToken);
    usage.is_estimated = true;
  };
  estimate(usage.input, request_bytes);
  estimate(usage.output, text_bytes_);
  return usage;
}

void ReplyReader::end_value(std::vector<Id>& ids) {
  follows_colon_ = false;
  const bool is_id = field_at(depth_) == ReplyField::kId;
  const bool is_call =
      field_at(depth_) == ReplyField::kCallId || (is_id && field_at(depth_ - 1) == ReplyField::kToolCalls);
  if (text_.empty() || seen_.size() == kMaxIds || !(is_call || (is_id && is_at_top(depth_)))) return;
  // Some servers give each chunk of a chat an id of its own, which must not crowd the calls out.
  if (!is_call && seen_.size() >= kMaxIds / 16) return;
  const std::uint64_t hash = fast_hash(text_, is_call ? 1 : 0);
  if (std::ranges::count(seen_, hash) > 0) return;
  seen_.push_back(hash);
  ids.push_back({is_call, text_});
}

}  // namespace turnout::serving::gateway
