#include "serving/store/records.h"

#include <sys/random.h>

#include <array>
#include <chrono>

#include "base/fail.h"
#include "base/file.h"
#include "base/number.h"
#include "base/same_text.h"
#include "base/utf8.h"

namespace turnout::serving {
namespace {

constexpr std::size_t kTimeDigits = 12;
constexpr std::size_t kSecretDigits = 16;

std::uint64_t secret_bits() {
  thread_local std::array<std::uint64_t, 32> drawn{};
  thread_local std::size_t left = 0;
  if (left == 0) {
    if (getentropy(drawn.data(), sizeof drawn) != 0)
      fail("the system gives no random bytes ({}); allow the call getrandom", system_error_text());
    left = drawn.size();
  }
  return drawn[--left];
}

}  // namespace

// Stores hold these names.
std::string_view name_of(StoredChange::Kind kind) {
  constexpr std::array<std::string_view, 15> kNames{
      "example",  "remove_example", "route", "remove_route", "switch_off", "switch_on", "approve", "undo",
      "rollback", "freeze",         "thaw",  "refit",        "erase",      "rename",    "outcome"};
  static_assert(kNames.size() == static_cast<std::size_t>(StoredChange::Kind::kOutcome) + 1);
  return kNames.at(static_cast<std::size_t>(kind));
}

// A router file knows a plain example by the same hash, even one that was saved without its texts.
std::int64_t text_key(std::string_view text, std::int64_t seed) {
  return same_text_hash(repair_utf8(text), seed);
}

std::int64_t request_key(const Request& request) {
  std::int64_t key = 0;
  for (const Message& message : request.messages) key = text_key(message.content, key);
  return key;
}

std::int64_t record_time() {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count();
}

// The time comes first, so that the index of ids grows at its end. Whoever has a decision's id can give
// feedback on its text, so the rest is secret.
std::string unique_id() {
  return fmt::format("{:0{}x}{:0{}x}", record_time(), kTimeDigits, secret_bits(), kSecretDigits);
}

std::optional<std::int64_t> time_of_id(std::string_view id) {
  if (id.size() != kTimeDigits + kSecretDigits) return std::nullopt;
  return to_number<std::int64_t>(id.substr(0, kTimeDigits), 16);
}

}  // namespace turnout::serving
