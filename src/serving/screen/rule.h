// What a restriction looks for, and what it finds. docs/restrictions.md describes both.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::serving::screen {

// What matches a restriction besides its route: kinds of unreadable content, and then the built-in patterns.
enum class Check {
  kImages,
  kMedia,
  kTooLong,
  kLanguage,
  kCard,
  kIban,
  kSsn,
  kPrivateKey,
  kApiKey,
  kPassword,
  kEmail
};
inline constexpr std::array<std::string_view, 11> kCheckNames{
    "images", "media",       "too_long", "language", "card", "iban",
    "ssn",    "private_key", "api_key",  "password", "email"};

constexpr std::string_view name_of(Check check) {
  return kCheckNames.at(static_cast<std::size_t>(check));
}

// All are on at first but kEmail, since commit logs and licences are full of addresses.
class Checks {
 public:
  Checks() { set(Check::kEmail, false); }

  bool has(Check check) const { return !is_off_[static_cast<std::size_t>(check)]; }
  // Media include images.
  void set(Check check, bool is_on) {
    is_off_[static_cast<std::size_t>(check)] = !is_on;
    if (check == Check::kMedia) is_off_[static_cast<std::size_t>(Check::kImages)] = !is_on;
  }

 private:
  std::bitset<kCheckNames.size()> is_off_;
};

struct OwnPattern {
  std::string name;
  std::string expression;  // in RE2's syntax
};

struct Rule {
  std::string route{};  // or a parent of routes
  float threshold = 0.25F;
  std::optional<float> sentence_threshold = 0.25F;  // none: a text is read only in passages
  Checks checks{};
  std::vector<OwnPattern> patterns{};
  std::vector<std::string> languages{};  // that the model reads; empty: those that it is known to
};

// One text of a request, or one thing in it that is no text.
struct Part {
  enum class Kind {
    kMessage,     // what someone said
    kData,        // a tool's result, a file, or a field that is no message
    kDefinition,  // of a tool or an output format
  };

  std::string place;  // such as "messages[2].content"; it has none of the user's words
  std::string text{};
  Kind kind = Kind::kData;
  std::optional<Check> unread{};  // why there is no text
};

struct Match {
  enum class Cause { kRoute, kPattern, kUnreadable };

  Cause cause = Cause::kRoute;
  std::string detail{};  // the name of the route, the pattern or the check
  std::size_t part = 0;
  std::size_t begin = 0;  // bytes of the part's text
  std::size_t end = 0;
  float score = 1;
  std::string fingerprint{};  // by which it can be cleared; empty where nothing was read
  bool is_cleared = false;
};

constexpr std::string_view name_of(Match::Cause cause) {
  if (cause == Match::Cause::kRoute) return "route";
  return cause == Match::Cause::kPattern ? "pattern" : "unreadable";
}

// Bytes of a text.
struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
  std::string_view in(std::string_view text) const { return text.substr(begin, size()); }
  auto operator<=>(const Span&) const = default;
};

}  // namespace turnout::serving::screen
