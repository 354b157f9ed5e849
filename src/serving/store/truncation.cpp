#include "serving/store/truncation.h"

#include <algorithm>

#include "base/utf8.h"

namespace turnout::serving {
namespace {

constexpr std::size_t kMessageOverhead = 8;  // its brackets and quotes
constexpr std::size_t kMaxNameBytes = 256;
constexpr std::size_t kMaxRoleBytes = 32;
constexpr std::size_t kEarlierTurns = 8;
constexpr std::size_t kBytesOfATurn = 1024;
constexpr std::size_t kMaxMatches = 32;
constexpr std::size_t kMaxCandidates = 5;

std::size_t bytes_of(const Message& message) {
  return kMessageOverhead + message.role.size() + message.content.size();
}

// The result is a new string, so that the long one's memory is freed.
std::string ends_of(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  const std::size_t half = (bytes - kCutMark.size()) / 2;
  return std::string(utf8_prefix(text, half)).append(kCutMark).append(utf8_suffix(text, half));
}

void cut_name(std::string& name) {
  if (name.size() > kMaxNameBytes) std::string(utf8_prefix(name, kMaxNameBytes)).swap(name);
}

template <typename Item>
void keep_first(std::vector<Item>& items, std::size_t count) {
  if (items.size() <= count) return;
  items.resize(count);
  items.shrink_to_fit();
}

}  // namespace

Request truncated(Request request) {
  if (request.current_route) cut_name(*request.current_route);
  const std::vector<Message>& all = request.messages;
  std::size_t bytes = 0;
  std::size_t last = all.size() - 1;  // the user's, if there is one
  for (std::size_t place = 0; place < all.size(); ++place) {
    bytes += bytes_of(all[place]);
    if (all[place].role == "user") last = place;
  }
  if (bytes <= kMaxLoggedBytes) return request;

  const std::size_t first = last - std::min(last, kEarlierTurns);
  std::vector<Message> kept;
  std::size_t room = kMaxLoggedBytes;
  const auto keep = [&](const Message& message, std::size_t max_bytes) {
    kept.push_back(
        {std::string(utf8_prefix(message.role, kMaxRoleBytes)), ends_of(message.content, max_bytes)});
    room -= bytes_of(kept.back());
  };
  for (std::size_t place = first; place < last; ++place) keep(all[place], kBytesOfATurn);
  keep({all[last].role, ""}, 0);
  // The very last one shows whether a tool has answered since.
  if (last + 1 < all.size()) keep(all.back(), kBytesOfATurn);
  kept[last - first].content = ends_of(all[last].content, room);
  request.messages = std::move(kept);
  return request;
}

void truncate_decision(LoggedDecision& decision) {
  if (decision.request) decision.request = truncated(*std::move(decision.request));
  keep_first(decision.candidates, kMaxCandidates);
  if (!decision.gateway) return;
  cut_name(decision.gateway->model);
  std::vector<RestrictionMatch>& matches = decision.gateway->matches;
  keep_first(matches, kMaxMatches);
  for (RestrictionMatch& match : matches) {
    cut_name(match.detail);
    cut_name(match.part);
  }
}

}  // namespace turnout::serving
