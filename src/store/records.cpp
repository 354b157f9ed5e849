#include "store/records.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/hash.h"
#include "base/utf8.h"

namespace turnout {

// Stores hold these names.
std::string_view name_of(StoredChange::Kind kind) {
  constexpr std::array<std::string_view, 13> kNames{
      "example", "remove_example", "route",  "remove_route", "switch_off", "switch_on", "approve",
      "undo",    "rollback",       "freeze", "thaw",         "refit",      "erase"};
  static_assert(kNames.size() == static_cast<std::size_t>(StoredChange::Kind::kErase) + 1);
  return kNames.at(static_cast<std::size_t>(kind));
}

// A router file knows a plain example by the same hash, even one that was saved without its texts.
std::int64_t text_key(std::string_view text, std::int64_t seed) {
  std::string plain = ascii_lowercase(repair_utf8(text));
  std::erase_if(plain, [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
  return static_cast<std::int64_t>(fast_hash(plain, static_cast<std::uint64_t>(seed)));
}

bool mentions(const Request& request, std::int64_t key) {
  return std::ranges::any_of(request.messages,
                             [key](const Message& message) { return text_key(message.content) == key; });
}

std::int64_t record_time() {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count();
}

}  // namespace turnout
