#include "data/logs/chat_rows.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::data {
namespace {

constexpr std::size_t kMaxRecentBytes = std::size_t{16} << 20;

Side side_in(const Value& cell, LogRole role) {
  if (role != LogRole::kIsCustomer && role != LogRole::kIsAgent) return side_of(cell);
  const std::string word = ascii_lowercase(cell.text);
  const bool is_true = word == "true" || word == "1" || word == "yes";
  if (!is_true && word != "false" && word != "0" && word != "no") return Side::kUnknown;
  return is_true == (role == LogRole::kIsCustomer) ? Side::kCustomer : Side::kAgent;
}

struct SideCounts {
  std::size_t customer = 0;
  std::size_t agent = 0;
  std::size_t system = 0;
  std::size_t unknown = 0;

  std::size_t known() const { return customer + agent + system; }

  // The vaguer the column's name, the more its values must show.
  bool tell_speakers(LogRole role) const {
    constexpr std::size_t kFewRows = 5;  // as when a pipe has sent only its first
    if (role == LogRole::kSpeaker) return true;
    if (customer > 0 && agent > 0 && unknown <= known()) return true;
    if (role == LogRole::kKind || unknown > 0 || known() == 0) return false;
    return role != LogRole::kRole || customer > 0 || known() < kFewRows;
  }
};

SideCounts count_sides(const std::deque<Record>& sample, std::string_view key, LogRole role) {
  SideCounts counts;
  for (const Record& record : sample) {
    const Value* cell = record.value.filled(key);
    if (cell == nullptr) continue;
    const Side side = side_in(*cell, role);
    ++(side == Side::kCustomer ? counts.customer
       : side == Side::kAgent  ? counts.agent
       : side == Side::kSystem ? counts.system
                               : counts.unknown);
  }
  return counts;
}

std::string key_with_role(const Value& row, LogRole role) {
  for (const Value& entry : row.items) {
    if (entry.is_scalar() && has_log_role(entry.key, role)) return entry.key;
  }
  return "";
}

// Whether time mostly runs backwards within conversations. Dates of any one form sort as texts within a day.
bool runs_backwards(const std::deque<Record>& sample, std::string_view conversation, std::string_view time) {
  std::map<std::string, std::string> latest;
  int forwards = 0;
  for (const Record& record : sample) {
    const std::string now = record.value.text_of(time);
    if (now.empty()) continue;
    const std::string before = std::exchange(latest[record.value.text_of(conversation)], now);
    if (before.empty() || before == now) continue;
    const std::optional<double> from = parse_number(before);
    const std::optional<double> to = parse_number(now);
    forwards +=
        (from && to ? *from < *to : std::pair(before.size(), before) < std::pair(now.size(), now)) ? 1 : -1;
  }
  return forwards < 0;
}

}  // namespace

Message shortened(const Message& message) {
  constexpr std::size_t kEndBytes = 8000;
  const std::string& text = message.content;
  if (text.size() <= 2 * kEndBytes) return message;
  return {message.role, fmt::format("{}\n{}", utf8_prefix(text, kEndBytes), utf8_suffix(text, kEndBytes))};
}

ChatRows::ChatRows(const std::deque<Record>& sample) {
  const auto size = [](const Record& record) {
    return record.value.is_map() ? record.value.items.size() : 0;
  };
  if (sample.empty()) return;
  const Value& row = std::ranges::max_element(sample, {}, size)->value;
  find_speaker(sample, row);
  if (speaker_.empty()) return;
  conversation_ = key_with_role(row, LogRole::kConversation);
  const std::string time = key_with_role(row, LogRole::kTime);
  is_newest_first_ = !conversation_.empty() && !time.empty() && runs_backwards(sample, conversation_, time);
}

void ChatRows::find_speaker(const std::deque<Record>& sample, const Value& row) {
  using enum LogRole;
  std::optional<std::size_t> most_known;
  for (const LogRole role : {kRole, kSpeaker, kIsCustomer, kIsAgent, kKind}) {
    for (const Value& entry : row.items) {
      if (!has_log_role(entry.key, role)) continue;
      const SideCounts counts = count_sides(sample, entry.key, role);
      if (!counts.tell_speakers(role) || (most_known && counts.known() <= *most_known)) continue;
      most_known = counts.known();
      speaker_ = entry.key;
      speaker_role_ = role;
      has_unnamed_ = counts.unknown > 0;
      // Exports often give one side a word, and the other its names.
      unnamed_ = role != kSpeaker                    ? Side::kUnknown
                 : counts.customer == 0              ? Side::kCustomer
                 : counts.agent == 0 && has_unnamed_ ? Side::kAgent
                                                     : Side::kUnknown;
    }
  }
}

std::string ChatRows::describe_columns() const {
  if (speaker_.empty()) return "";
  std::string words = fmt::format("; the customer's rows by '{}'", excerpt(speaker_));
  if (has_unnamed_ && unnamed_ != Side::kUnknown)
    words +=
        fmt::format(", taking any name for {}", unnamed_ == Side::kAgent ? "an agent's" : "a customer's");
  if (is_newest_first_) return words + "; no earlier turns, since the newest row is first";
  return conversation_.empty() ? words
                               : fmt::format("{}; earlier turns by '{}'", words, excerpt(conversation_));
}

std::vector<Message>& ChatRows::turns_of(const std::string& id) {
  if (recent_bytes_ > kMaxRecentBytes) {
    older_ = std::exchange(recent_, {});
    recent_bytes_ = 0;
  }
  const auto [place, is_new] = recent_.try_emplace(id);
  if (!is_new) return place->second;
  if (auto old = older_.extract(id)) place->second = std::move(old.mapped());
  recent_bytes_ += sizeof(*place) + id.size();
  for (const Message& turn : place->second) recent_bytes_ += sizeof(turn) + turn.content.size();
  return place->second;
}

bool ChatRows::take(const Value& row, std::string_view where, Request& request) {
  const Value* speaker = speaker_.empty() ? nullptr : row.get(speaker_);
  if (speaker == nullptr || trim(request.messages[0].content).empty()) return true;
  Side side = side_in(*speaker, speaker_role_);
  if (side == Side::kUnknown) side = unnamed_;
  if (side == Side::kUnknown) {
    fail(
        "{}: '{}' is {}, who may be the customer or the agent; write customer or agent, or rename the column",
        where, excerpt(speaker_), describe(*speaker));
  }
  const std::string id = conversation_.empty() || is_newest_first_ ? "" : row.text_of(conversation_);
  if (id.empty() || side == Side::kSystem) return side == Side::kCustomer;

  std::vector<Message>& turns = turns_of(id);
  Message said = shortened({side == Side::kCustomer ? "user" : "assistant", request.messages[0].content});
  if (side == Side::kCustomer) request.messages.insert(request.messages.begin(), turns.begin(), turns.end());
  if (turns.size() + 1 == kKeptMessages) turns.erase(turns.begin());
  recent_bytes_ += sizeof(said) + said.content.size();
  turns.push_back(std::move(said));
  return side == Side::kCustomer;
}

}  // namespace turnout::data
