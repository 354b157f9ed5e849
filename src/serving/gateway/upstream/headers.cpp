#include "serving/gateway/upstream/headers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <span>

#include "base/escapes.h"
#include "base/utf8.h"
#include "serving/gateway/upstream/key_mask.h"

namespace turnout::serving::gateway {
namespace {

constexpr std::array kHopByHop{"connection", "keep-alive",     "te",   "trailer", "transfer-encoding",
                               "upgrade",    "content-length", "host", "expect"};
// An upstream's values of these would apply to our origin, which the console shares.
constexpr std::array kPerOrigin{"date",
                                "set-cookie",
                                "alt-svc",
                                "clear-site-data",
                                "strict-transport-security",
                                "content-security-policy",
                                "cross-origin-resource-policy",
                                "x-content-type-options"};

// The headers that "Connection" says are for one hop.
template <typename Lines>
std::set<std::string> named_by_connection(const Lines& lines) {
  std::set<std::string> names;
  for (const auto& [name, value] : lines) {
    if (name != "connection") continue;
    for (const std::string_view listed : split(value, ',')) names.insert(ascii_lowercase(trim(listed)));
  }
  return names;
}

bool is_hop_by_hop(const std::string& name, const std::set<std::string>& named) {
  return std::ranges::count(kHopByHop, name) > 0 || name.starts_with("proxy-") ||
         name.starts_with("x-turnout-") || named.contains(name);
}

bool ends_in_any_of(std::string name, std::span<const char* const> ends) {
  std::ranges::replace(name.insert(0, "-"), '_', '-');
  return std::ranges::any_of(ends, [&](const char* end) { return name.ends_with(end); });
}

// The value of such a name is meant for the upstream, and would match a pattern of secrets. It goes
// unscreened, so this accepts fewer names than is_credential().
bool names_a_secret(const std::string& name) {
  constexpr std::array kEnds{"-authorization", "-auth",   "-key",       "-apikey",
                             "-token",         "-secret", "-signature", "-jwt"};
  return ends_in_any_of(name, kEnds);
}

// Whether it says who the caller is. Providers name their headers as they like, so this looks for words.
bool is_credential(const std::string& name) {
  constexpr std::array kWords{"auth",
                              "key",
                              "token",
                              "secret",
                              "password",
                              "credential",
                              "signature",
                              "jwt",
                              "oidc",
                              "forwarded",
                              "openai-organization",
                              "openai-project"};
  return name != "idempotency-key" &&
         std::ranges::any_of(kWords, [&](const char* word) { return name.find(word) != std::string::npos; });
}

// The "name=value" pairs of a raw query, but for those with a name that `is_left_out`.
std::vector<std::string_view> query_pairs(std::string_view query, const auto& is_left_out) {
  std::vector<std::string_view> pairs = split(query, '&');
  std::erase_if(pairs, [&](std::string_view pair) {
    return pair.empty() || is_left_out(ascii_lowercase(pair.substr(0, pair.find('='))));
  });
  return pairs;
}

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

HeaderLines headers_for_upstream(const std::map<std::string, std::string>& callers, const Upstream& upstream,
                                 const http::Conventions& conventions) {
  // Without compression, events are not held back.
  HeaderLines lines{{"accept-encoding", "identity"}, {"content-type", "application/json"}};
  const std::string key_header =
      ascii_lowercase(upstream.key_header.empty() ? conventions.key_header : upstream.key_header);
  if (!upstream.key.empty())
    lines.emplace_back(key_header, (key_header == "authorization" ? "Bearer " : "") + upstream.key);
  const std::set<std::string> named = named_by_connection(callers);
  for (const auto& [name, value] : callers) {
    if (name == "accept-encoding" || name == "content-type" || name == "cookie" ||
        is_hop_by_hop(name, named) || (name == key_header && !upstream.key.empty()))
      continue;
    if (upstream.takes_callers_key || !is_credential(name)) lines.emplace_back(name, value);
  }
  return lines;
}

std::string query_for_upstream(std::string_view callers, const Upstream& upstream) {
  const auto is_withheld = [&](const std::string& name) {
    const auto is_ours = [&](const auto& own) { return ascii_lowercase(own.first) == name; };
    return (!upstream.takes_callers_key && is_credential(name)) ||
           std::ranges::any_of(upstream.query, is_ours);
  };
  std::string query;
  for (const std::string_view pair : query_pairs(callers, is_withheld)) {
    query += query.empty() ? '?' : '&';
    for (const char c : pair) query += c == '%' ? "%" : percent_encoded({&c, 1}, " #");
  }
  constexpr std::string_view kSpecial = " #&+=;";
  for (const auto& [name, value] : upstream.query) {
    query.append(query.empty() ? "?" : "&").append(percent_encoded(name, kSpecial));
    query.append("=").append(percent_encoded(value, kSpecial));
  }
  return query;
}

bool may_hold_text(const std::string& header) {
  // Client libraries write these headers. One in fifty of a tracer's decimal ids would pass for a card
  // number.
  constexpr std::array kEnds{"-accept",         "-accept-encoding",  "-accept-language", "-content-type",
                             "-user-agent",     "-cookie",           "-openai-beta",     "-request-id",
                             "-trace-id",       "-traceid",          "-span-id",         "-spanid",
                             "-parent-id",      "-traceparent",      "-tracestate",      "-sentry-trace",
                             "-anthropic-beta", "-anthropic-version"};
  return !header.starts_with("x-stainless-") && !header.starts_with("sec-") && !is_hop_by_hop(header, {}) &&
         !ends_in_any_of(header, kEnds) && !names_a_secret(header);
}

std::map<std::string, std::string> unscreened_headers(const Settings& settings,
                                                      const http::Request& request) {
  std::map<std::string, std::string> headers = request.headers;
  if (!settings.restrictions.empty())
    std::erase_if(headers, [](const auto& line) { return may_hold_text(line.first); });
  return headers;
}

std::vector<screen::Part> parts_of_head(const http::Request& request) {
  constexpr std::size_t kNameBytes = 60;
  std::vector<screen::Part> parts;
  const auto add = [&](std::string place, std::string_view text) {
    parts.push_back({std::move(place), repair_utf8(text), screen::Part::Kind::kDefinition});
  };
  for (const auto& [name, value] : request.headers) {
    if (may_hold_text(name)) add("headers." + name.substr(0, kNameBytes), value);
  }
  std::string query;
  for (const std::string_view pair : query_pairs(request.raw_query, names_a_secret))
    query.append(pair) += '\n';
  std::ranges::replace(query, '+', ' ');
  if (!query.empty()) add("query", query);
  return parts;
}

std::string_view key_in_answers(const Upstream& upstream) {
  constexpr std::size_t kShortestKey = 16;
  return upstream.key.size() >= kShortestKey ? std::string_view(upstream.key) : "";
}

void add_upstreams_headers(const HeaderLines& lines, const Upstream& upstream, http::Response& response) {
  const std::set<std::string> named = named_by_connection(lines);
  const std::string key_in_names = ascii_lowercase(key_in_answers(upstream));
  for (const auto& [name, value] : lines) {
    if (is_hop_by_hop(name, named) || std::ranges::count(kPerOrigin, name) > 0 ||
        name.starts_with("access-control-") || shows_key(value, upstream.key) ||
        shows_key(name, key_in_names))
      continue;
    name == "content-type" ? void(response.content_type = value)
                           : void(response.headers.emplace_back(name, value));
  }
}

std::string percent_encoded(std::string_view text, std::string_view also) {
  std::string encoded;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '%' && also.find(c) == std::string_view::npos;
    is_plain ? void(encoded += c) : void(encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c)));
  }
  return encoded;
}

}  // namespace turnout::serving::gateway
