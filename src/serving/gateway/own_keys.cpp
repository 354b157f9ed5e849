#include "serving/gateway/own_keys.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/escapes.h"
#include "base/utf8.h"

namespace turnout::serving::gateway {
namespace {

// Compares the first 16 bytes in one step, so that most places cost little and a near miss costs no more.
bool contains_secret(std::string_view text, std::string_view secret) {
  using Start = std::array<std::uint64_t, 2>;
  Start wanted{};
  Start found{};
  const bool has_start = secret.size() >= sizeof wanted;
  if (has_start) std::memcpy(wanted.data(), secret.data(), sizeof wanted);
  for (std::size_t at = 0; at + secret.size() <= text.size(); ++at) {
    if (has_start) std::memcpy(found.data(), &text[at], sizeof found);
    if (((found[0] ^ wanted[0]) | (found[1] ^ wanted[1])) == 0 &&
        is_same_secret(text.substr(at, secret.size()), secret))
      return true;
  }
  return false;
}

// The time does not tell how much of a key was guessed.
bool holds_our_key(const std::vector<Key>& keys, std::string_view text) {
  return std::ranges::any_of(keys, [&](const Key& key) { return contains_secret(text, key.secret); });
}

bool shows_our_key(const std::vector<Key>& keys, std::string_view text) {
  if (holds_our_key(keys, text) || holds_our_key(keys, base64_decoded(text))) return true;
  if (text.find('%') == std::string_view::npos) return false;
  const std::string decoded = percent_decoded(text);
  return holds_our_key(keys, decoded) || holds_our_key(keys, percent_decoded(decoded));
}

}  // namespace

void drop_our_keys(const std::vector<Key>& keys, http::Request& request) {
  if (keys.empty()) return;
  const auto shows_one = [&](const auto& pair) {
    return shows_our_key(keys, pair.first) || shows_our_key(keys, pair.second);
  };
  std::erase_if(request.headers, shows_one);
  std::erase_if(request.query, shows_one);
  std::string query;
  for (const std::string_view pair : split(request.raw_query, '&')) {
    if (!shows_our_key(keys, pair)) query.append(query.empty() ? "" : "&").append(pair);
  }
  // A key may have an "&" in it.
  request.raw_query = shows_our_key(keys, query) ? "" : std::move(query);
  for (std::string& segment : request.path) {
    if (shows_our_key(keys, segment)) segment.assign(segment.size(), '*');
  }
}

}  // namespace turnout::serving::gateway
