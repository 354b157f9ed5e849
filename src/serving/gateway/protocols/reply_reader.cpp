#include "serving/gateway/protocols/reply_reader.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/escapes.h"
#include "base/utf8.h"

namespace turnout::serving::gateway {

std::vector<ReplyReader::Id> ReplyReader::read(std::string_view bytes) {
  std::vector<Id> ids;
  while (!bytes.empty()) {
    if (is_in_string_ && !is_escaped_ && hex_digits_left_ == 0) {
      const auto* const end =
          std::ranges::find_if(bytes, [](char c) { return c == '"' || c == '\\' || c == '\n'; });
      const std::string_view plain(bytes.begin(), end);
      add_text(plain);
      bytes.remove_prefix(plain.size());
      if (bytes.empty()) break;
    }
    const char c = bytes.front();
    bytes.remove_prefix(1);
    if (c == '\n' && is_event_stream_) {
      // Each event starts afresh, so that a comment or a damaged event spoils no other.
      if (is_line_empty_) depth_ = 0;
      is_line_empty_ = true;
      is_in_string_ = is_escaped_ = false;
      hex_digits_left_ = 0;
      continue;
    }
    is_line_empty_ = is_line_empty_ && c == '\r';
    if (!is_in_string_) {
      read_mark(c);
    } else if (!is_escaped_ && c == '"') {
      is_in_string_ = false;
      hex_digits_left_ = 0;
      if (follows_colon_) end_value(ids);
    } else {
      read_escape(c);
    }
  }
  return ids;
}

bool ReplyReader::is_in_arguments() const {
  const auto open = std::span(fields_).first(std::min(depth_ + 1, fields_.size()));
  return std::ranges::count(open, ReplyField::kArguments) > 0;
}

void ReplyReader::add_text(std::string_view text) {
  text_.append(text.substr(0, kMaxIdBytes - text_.size()));
  const ReplyField field = field_at(depth_);
  if (follows_colon_ && (field == ReplyField::kText || field == ReplyField::kArguments))
    text_bytes_ += text.size();
}

// Ids and base64 are ASCII, of which some writers escape "/", "+" or "=". So one byte does for any escape.
void ReplyReader::read_escape(char c) {
  constexpr int kHexDigits = 4;
  const bool was_escaped = std::exchange(is_escaped_, !is_escaped_ && c == '\\');
  if (was_escaped && c == 'u') {
    hex_digits_left_ = kHexDigits;
  } else if (hex_digits_left_ > 0) {
    code_ = static_cast<char>(code_ * 16 + static_cast<int>(hex_escape({&c, 1}, "", 1).value_or(0)));
    if (--hex_digits_left_ == 0) add_text({&code_, 1});
  } else if (!is_escaped_) {
    add_text({&c, 1});
  }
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
  if (field == ReplyField::kOutputTokens && !is_detail && fields_[1] != ReplyField::kOpening)
    usage_.output = number_;
  // A reply may give these twice or under two names, with the same count or with a zero for one.
  if (field == ReplyField::kInputTokens && !is_detail) usage_.input = std::max(usage_.input, number_);
  if (field == ReplyField::kCachedTokens) usage_.cached = std::max(usage_.cached, number_);
  if (field == ReplyField::kWrittenTokens) usage_.written = std::max(usage_.written, number_);
}

Usage ReplyReader::usage() const {
  Usage usage = usage_;
  if (protocol_.counts_cache_apart) usage.input += usage.cached + usage.written;
  return usage;
}

// Some servers report zeros for what they do not count.
Usage ReplyReader::usage_or_estimate(std::size_t request_bytes) const {
  Usage usage = this->usage();
  // A proxy that translates Anthropic's counts may not have added the cache's to the input.
  if (usage.cached + usage.written > usage.input)
    usage.input += usage.written + (usage.cached > usage.input ? usage.cached : 0);
  const auto estimate = [&](std::int64_t& tokens, std::size_t bytes) {
    if (tokens > 0 || bytes == 0) return;
    tokens = tokens_in(bytes);
    usage.is_estimated = true;
  };
  estimate(usage.input, request_bytes);
  estimate(usage.output, text_bytes_);
  return usage;
}

void ReplyReader::end_value(std::vector<Id>& ids) {
  follows_colon_ = false;
  const ReplyField field = field_at(depth_);
  const ReplyField parent = field_at(depth_ - 1);
  const bool is_id = field == ReplyField::kId;
  const bool is_call = field == ReplyField::kCallId || (is_id && parent == ReplyField::kToolCalls);
  const bool is_item = field == ReplyField::kSealed || (is_id && parent == ReplyField::kItems);
  if (text_.empty() || !(is_call || is_item || (is_id && is_at_top(depth_))) || is_in_arguments()) return;
  const Id::Kind other = is_item ? Id::Kind::kItem : Id::Kind::kReply;
  const Id::Kind kind = is_call ? Id::Kind::kCall : other;
  std::vector<std::uint64_t>& seen = seen_.at(static_cast<std::size_t>(kind));
  const std::uint64_t hash = item_hash(text_);
  if (seen.size() == kMaxIds.at(static_cast<std::size_t>(kind)) || std::ranges::count(seen, hash) > 0) return;
  seen.push_back(hash);
  ids.push_back({kind, text_.substr(0, kMaxIdBytes)});
}

}  // namespace turnout::serving::gateway
