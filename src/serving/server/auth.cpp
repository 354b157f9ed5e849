#include "serving/server/auth.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"

namespace turnout::serving {
namespace {

std::string_view after_scheme(std::string_view value, std::string_view scheme) {
  if (ascii_lowercase(value.substr(0, scheme.size())) != ascii_lowercase(scheme)) return "";
  return value.substr(std::min(value.find_first_not_of(' ', scheme.size()), value.size()));
}

const Key* key_of(std::string_view secret, const std::vector<Key>& keys) {
  const Key* found = nullptr;
  for (const Key& key : keys) {
    if (is_same_secret(secret, key.secret)) found = &key;
  }
  return found;
}

std::variant<Author, http::Response> authorize_by_key(const std::vector<Key>& keys,
                                                      const http::Request& request, Access access,
                                                      const http::Conventions& conventions) {
  if (access == Access::kOpen) return Author{};
  // The first is for callers whose usual header is meant for an upstream. A client may send several.
  const Key* key = nullptr;
  bool has_one = false;
  for (const char* name : {"x-turnout-key", "authorization", "x-api-key", "api-key"}) {
    const std::optional<std::string_view> value = request.header(name);
    if (!value || key != nullptr) continue;
    has_one = true;
    key = key_of(name == std::string_view("authorization") ? after_scheme(*value, "Bearer ") : *value, keys);
    if (name == std::string_view("x-turnout-key")) break;
  }
  if (key == nullptr) {
    http::Response refusal =
        conventions.error(401, "invalid_api_key",
                          fmt::format("{}; send the header '{}: {}KEY'",
                                      has_one ? "that is not one of the server's keys" : "this needs a key",
                                      conventions.key_header, conventions.key_scheme),
                          "");
    refusal.headers.emplace_back("WWW-Authenticate", "Bearer");
    return refusal;
  }
  if (access == Access::kAdmin && !key->is_admin) {
    return conventions.error(
        403, "admin_key_required",
        fmt::format("the key '{}' is only for routing; use an admin key", excerpt(key->name)), "");
  }
  return Author{key->name, key->is_admin};
}

std::string without_port(const std::string& host) {
  return host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
}

// A page can point its own name at this machine (DNS rebinding), but cannot make that name an address.
bool is_our_host(const std::string& name, const Config& config) {
  return http::is_address(name) || std::ranges::count(config.allowed_hosts, name) > 0;
}

bool is_from_another_origin(const http::Request& request, const std::string& host, Access access) {
  if (const auto origin = request.header("origin")) {
    const std::string given = ascii_lowercase(*origin);
    if (given != "http://" + host && given != "https://" + host) return true;
  }
  const std::string_view site = request.header("sec-fetch-site").value_or("none");
  const bool follows_link_to_console =
      access == Access::kOpen && request.header("sec-fetch-dest") == "document";
  return site != "none" && site != "same-origin" && !follows_link_to_console;
}

// Browsers send this type to another origin only with its consent, which is never given.
bool is_json_or_nothing(const http::Request& request) {
  const auto type = request.header("content-type");
  if (!type)
    return request.body.empty() && request.header("content-length").value_or("0") == "0" &&
           !request.header("transfer-encoding");
  return ascii_lowercase(type->substr(0, type->find_first_of("; "))) == "application/json";
}

}  // namespace

std::variant<Author, http::Response> authorize(const Config& config, const http::Request& request,
                                               Access access, const http::Conventions& conventions) {
  if (!config.keys.empty()) return authorize_by_key(config.keys, request, access, conventions);
  // Only HTTP/1.0 may leave the Host header out, and no browser does.
  const std::string host = ascii_lowercase(request.header("host").value_or("localhost"));
  if (!is_our_host(without_port(host), config)) {
    return conventions.error(403, "unknown_host",
                             fmt::format("without keys the server does not answer to the name '{}'; use its "
                                         "address, add the name to allowed_hosts, or set keys",
                                         excerpt(without_port(host))),
                             "");
  }
  if (is_from_another_origin(request, host, access))
    return conventions.error(403, "cross_origin",
                             "without keys the server does not answer pages of another origin", "");
  if (request.method != "GET" && !is_json_or_nothing(request)) {
    return conventions.error(
        415, "unsupported_media_type",
        "the body must be sent as JSON; with curl, add -H 'Content-Type: application/json'", "");
  }
  return Author{.key = "", .trusted = true};
}

std::vector<std::pair<std::string, std::string>> security_headers() {
  return {{"Content-Security-Policy",
           "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
          {"X-Content-Type-Options", "nosniff"},
          {"Cross-Origin-Resource-Policy", "same-origin"},
          {"Referrer-Policy", "same-origin"},
          {"Cache-Control", "no-store"}};
}

}  // namespace turnout::serving
