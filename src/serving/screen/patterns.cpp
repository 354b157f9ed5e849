#include "serving/screen/patterns.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/utf8.h"

namespace turnout::serving::screen {
namespace {

// Given a text and a candidate in it, the parts of the candidate that are the real thing.
using Confirm = std::vector<Span> (*)(std::string_view text, Span candidate);

RE2::Options quiet() {
  RE2::Options options;
  options.set_log_errors(false);
  return options;
}

// Agents send thousands of UUIDs, and the groups of a few would pass any check digit.
bool is_in_uuid(std::string_view text, Span span) {
  static const RE2 uuid("[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}");
  constexpr std::size_t kBytes = 36;
  if (span.size() > kBytes) return false;
  const std::string_view around = Span{span.end - std::min(span.end, kBytes), span.begin + kBytes}.in(text);
  return RE2::PartialMatch({around.data(), around.size()}, uuid);
}

bool passes_luhn(std::string_view digits) {
  int sum = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    const int digit = digits[digits.size() - 1 - i] - '0';
    sum += i % 2 == 0 ? digit : digit * 2 % 10 + digit / 5;
  }
  return sum % 10 == 0;
}

// One number in ten passes the check digit, so the issuer's prefix and the length must fit too.
bool is_card_number(const std::string& digits) {
  static const RE2 issued(
      R"(4(?:\d{12}|\d{15}|\d{18})|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6\d)\d{14}(?:\d{3})?)");
  return digits.size() > 12 && passes_luhn(digits) && RE2::FullMatch(digits, issued);
}

// A candidate is groups of digits, of which the card may be only some: its expiry often follows.
std::vector<Span> cards_in(std::string_view text, Span candidate) {
  constexpr std::size_t kMaxDigits = 19;
  constexpr std::size_t kMaxGroups = 8;  // more are a table of numbers
  std::vector<Span> groups;
  for (std::size_t at = candidate.begin; at < candidate.end; ++at) {
    if (!is_ascii_digit(text[at])) continue;
    if (groups.empty() || groups.back().end != at) groups.push_back({at, at});
    ++groups.back().end;
  }
  // A card is no part of a hash, and not the digits after a number's point.
  const auto stands_alone = [&](Span span) {
    const char before = span.begin > 0 ? text[span.begin - 1] : ' ';
    const char after = span.end < text.size() ? text[span.end] : ' ';
    const bool is_fraction = before == '.' && span.begin > 1 && is_ascii_digit(text[span.begin - 2]);
    return !is_ascii_alphanumeric(before) && !is_ascii_alphanumeric(after) && !is_fraction;
  };
  std::vector<Span> cards;
  for (std::size_t first = 0; first < groups.size(); ++first) {
    // Cards are written whole, or in groups that start with four digits.
    if (groups[first].size() < 4) continue;
    const bool may_be_grouped = groups[first].size() == 4 && (first == 0 || groups.size() <= kMaxGroups);
    std::string digits;
    for (std::size_t last = first; last < groups.size() && digits.size() < kMaxDigits; ++last) {
      if (last > first && (!may_be_grouped || groups[last].size() < 3)) break;
      digits += groups[last].in(text);
      const Span span{groups[first].begin, groups[last].end};
      if (is_card_number(digits) && stands_alone(span) && !is_in_uuid(text, span)) cards.push_back(span);
    }
  }
  return cards;
}

bool passes_mod_97(std::string_view iban) {
  int rest = 0;
  for (std::size_t i = 0; i < iban.size(); ++i) {
    const char c = iban[(i + 4) % iban.size()];
    rest = is_ascii_digit(c) ? (rest * 10 + c - '0') % 97 : (rest * 100 + c - 'a' + 10) % 97;
  }
  return rest == 1;
}

// A candidate may run on into the next words. The country's length says where it ends.
std::vector<Span> iban_in(std::string_view text, Span candidate) {
  constexpr std::string_view kLengths =
      "ad24 ae23 al28 at20 az28 ba20 be16 bg22 bh22 bi27 br29 by28 ch21 cr22 cy28 cz24 de22 dj27 dk18 do28 "
      "ee20 eg29 es24 fi18 fk18 fo18 fr27 gb22 ge22 gi23 gl18 gr27 gt28 hn28 hr21 hu28 ie22 il23 iq23 is26 "
      "it27 jo30 kw30 kz20 lb28 lc32 li21 lt20 lu20 lv21 ly25 mc27 md24 me22 mk19 mn20 mr27 mt31 mu30 ni28 "
      "nl18 no15 om23 pk24 pl28 ps29 pt25 qa29 ro24 rs22 ru33 sa24 sc31 sd18 se24 si19 sk24 sm27 so23 st25 "
      "sv28 tl23 tn24 tr26 ua29 va22 vg24 xk20 ye30";
  const std::size_t entry = kLengths.find(ascii_lowercase(text.substr(candidate.begin, 2)));
  if (entry == std::string_view::npos) return {};
  const auto length = static_cast<std::size_t>((kLengths[entry + 2] - '0') * 10 + kLengths[entry + 3] - '0');
  std::string iban;
  std::size_t end = candidate.begin;
  for (; end < candidate.end && iban.size() < length; ++end) {
    if (is_ascii_alphanumeric(text[end])) iban += text[end];
  }
  const bool goes_on = end < text.size() && is_ascii_alphanumeric(text[end]);
  if (iban.size() < length || goes_on || !passes_mod_97(ascii_lowercase(iban))) return {};
  // These countries' codes are hexadecimal digits, as a hash starts with, and their numbers have no letters.
  constexpr std::array<std::string_view, 5> kNumeric{"ae", "ba", "be", "de", "ee"};
  const bool is_hash = std::ranges::count(kNumeric, kLengths.substr(entry, 2)) > 0 &&
                       !std::all_of(iban.begin() + 2, iban.end(), is_ascii_digit);
  if (is_hash || is_in_uuid(text, {candidate.begin, end})) return {};
  return {{candidate.begin, end}};
}

// Documentation writes a key as its prefix and then one letter many times, or words.
std::vector<Span> unless_placeholder(std::string_view text, Span candidate) {
  const std::string_view key = candidate.in(text);
  const std::string_view tail = key.substr(key.size() / 3);
  const bool is_random =
      std::ranges::any_of(tail, is_ascii_digit) || std::ranges::any_of(tail, is_ascii_upper);
  const bool is_masked = ascii_lowercase(tail).find("xxxxxxxx") != std::string::npos;
  return is_random && !is_masked ? std::vector{candidate} : std::vector<Span>();
}

// Examples and local set-ups have words for a password, or name the machine itself.
std::vector<Span> unless_example(std::string_view text, Span candidate) {
  static const RE2 example(
      R"((?i)pass|secret|example|change|test|dev|xxx|1234|@(?:localhost|127\.0\.0\.1)\b)");
  const std::string_view password = candidate.in(text);
  const std::string with_host(text.substr(candidate.begin, candidate.size() + sizeof "@localhost"));
  const bool is_real =
      std::ranges::any_of(password, is_ascii_digit) && !RE2::PartialMatch(with_host, example);
  return is_real ? std::vector{candidate} : std::vector<Span>();
}

struct BuiltIn {
  Check check;
  const char* expression;
  Confirm confirm = nullptr;
};

// A number that is called an IBAN or a social security number counts even if it is mistyped.
constexpr BuiltIn kBuiltIn[] = {
    {Check::kCard, R"(\d(?:(?: {0,2}[ \t\n.|/_\-\x{2010}-\x{2015}] {0,2})?\d){12,})", cards_in},
    {Check::kIban, R"(\b[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30})", iban_in},
    {Check::kIban, R"((?i)iban\W{1,4}(?:is )?[A-Z]{2}\d\d ?[A-Z0-9]{4}(?: ?\d){7,})"},
    {Check::kSsn,
     R"((?:^|[^0-9A-Za-z-])(\d{3}[\-\x{2010}-\x{2015}]\d\d[\-\x{2010}-\x{2015}]\d{4})(?:[^0-9A-Za-z-]|$))"},
    {Check::kSsn, R"((?i)(?:ssn|social[ _-]?security)\D{0,24}(\d{3}[ .-]?\d\d[ .-]?\d{4})(?:\D|$))"},
    {Check::kPrivateKey,
     R"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:[^-]{0,40}-){0,6}[^-]{0,120}?[A-Za-z0-9+/]{16,})"},
    {Check::kPrivateKey, R"(PuTTY-User-Key-File-\d: \S+\s+Encryption|AGE-SECRET-KEY-1[A-Z0-9]{58})"},
    {Check::kApiKey,
     R"(\b(?:sk-[\w-]{20,})"                                 // OpenAI, Anthropic and others
     R"(|[sr]k_(?:live|test)_\w{10,}|whsec_\w{24,})"         // Stripe
     R"(|(?:AKIA|ASIA)[A-Z0-9]{16}\b)"                       // AWS
     R"(|AIza[\w-]{35}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{24,})"  // Google
     R"(|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})"     // GitHub
     R"(|glpat-[\w-]{20,})"                                  // GitLab
     R"(|xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,})"         // Slack
     R"(|hooks\.slack\.com/services/T\w+/B\w+/\w{20,})"      // Slack's webhooks
     R"(|(?:hf|gsk|npm|shpat|dop_v1)_[A-Za-z0-9]{30,})"      // Hugging Face, Groq, npm, Shopify, DigitalOcean
     R"(|xai-[A-Za-z0-9]{40,}|pypi-AgE[\w-]{40,})"           // xAI, PyPI
     R"(|SG\.[\w-]{20,}\.[\w-]{20,})"                        // SendGrid
     R"(|AccountKey=[A-Za-z0-9+/]{60,})"                     // Azure's storage
     R"(|(?i:aws_secret_access_key)\W{1,5}[A-Za-z0-9+/]{40}\b)"  // AWS's other half
     R"(|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}))",              // a signed JSON Web Token
     unless_placeholder},
    {Check::kPassword, R"(://[^\s:/@]*:([^\s/@${}<>]{8,})@\w)", unless_example},
    {Check::kEmail, R"([\w.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,})"},
};

}  // namespace

struct Patterns::Pattern {
  Pattern(std::string_view given_name, const std::string& source, Confirm given_confirm, bool is_built_in)
      : name(given_name),
        expression(source, quiet()),
        confirm(given_confirm),
        group(is_built_in ? expression.NumberOfCapturingGroups() : 0) {}

  std::string name;
  RE2 expression;
  Confirm confirm;
  int group;  // the group with the secret; the rest of the expression matches its context
};

std::optional<std::string> fault_of_pattern(const std::string& expression) {
  const RE2 compiled(expression, quiet());
  if (!compiled.ok()) return compiled.error();
  if (RE2::PartialMatch("", compiled)) return "it matches even an empty text";
  return std::nullopt;
}

Patterns::Patterns(const Rule& rule) {
  for (const auto& [check, expression, confirm] : kBuiltIn) {
    if (rule.checks.has(check))
      patterns_.push_back(std::make_shared<Pattern>(name_of(check), expression, confirm, true));
  }
  for (const auto& [name, expression] : rule.patterns)
    patterns_.push_back(std::make_shared<Pattern>(name, expression, nullptr, false));
}

std::vector<Patterns::Found> Patterns::find(std::string_view text, std::size_t limit) const {
  std::vector<Found> found;
  const re2::StringPiece whole(text.data(), text.size());
  for (const auto& pattern : patterns_) {
    re2::StringPiece groups[2];
    const std::size_t before = found.size();
    for (std::size_t at = 0;
         at < text.size() && found.size() - before < limit &&
         pattern->expression.Match(whole, at, text.size(), RE2::UNANCHORED, groups, pattern->group + 1);) {
      const auto begin = static_cast<std::size_t>(groups[pattern->group].data() - text.data());
      const Span candidate{begin, begin + groups[pattern->group].size()};
      for (const Span& span : pattern->confirm ? pattern->confirm(text, candidate) : std::vector{candidate}) {
        if (found.size() - before < limit) found.push_back({pattern->name, span});
      }
      // One IBAN may start inside another's candidate, and those are short.
      const std::size_t next = pattern->confirm == iban_in ? begin + 4 : candidate.end;
      at = std::max(next, at + 1);
    }
  }
  return found;
}

}  // namespace turnout::serving::screen
