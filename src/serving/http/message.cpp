#include "serving/http/message.h"

#include <algorithm>

#include "base/escapes.h"
#include "base/json.h"
#include "base/utf8.h"

namespace turnout::serving::http {
namespace {

const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string_view::npos ? "" : text.substr(at + 1)};
}

}  // namespace

const char* parse_target(std::string_view target, Request& request) {
  constexpr std::ptrdiff_t kMaxParts = 256;  // each takes far more memory than its one byte
  if (!target.starts_with('/')) return "the path must start with /";
  if (std::ranges::count(target, '/') + std::ranges::count(target, '&') > kMaxParts)
    return "the path and the query have over 256 parts";
  const auto [path, query] = cut(target.substr(1), '?');
  request.raw_query = query;
  bool has_bad_escape = false;
  if (!path.empty()) {
    for (const std::string_view segment : split(path, '/'))
      request.path.push_back(percent_decoded(segment, '+', &has_bad_escape));
  }
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const auto [name, value] = cut(pair, '=');
    request.query[percent_decoded(name, ' ', &has_bad_escape)] = percent_decoded(value, ' ', &has_bad_escape);
  }
  return has_bad_escape ? "each % in the path and the query must have two hexadecimal digits" : nullptr;
}

void append_header(std::string& head, std::string_view name, std::string_view value) {
  constexpr std::string_view kOtherInNames = "!#$%&'*+.^_`|~";
  for (const char c : name)
    head += is_ascii_alphanumeric(c) || kOtherInNames.find(c) != std::string_view::npos ? c : '-';
  head += ": ";
  for (const char c : value)
    head += (static_cast<unsigned char>(c) >= ' ' && c != '\x7f') || c == '\t' ? c : '?';
  head += "\r\n";
}

Response error_response(int status, const std::string& code, const std::string& message,
                        const std::string& param) {
  OrderedJson error = {
      {"message", message}, {"type", error_type(status)}, {"param", nullptr}, {"code", code}};
  if (!param.empty()) error["param"] = param;
  Response response{.status = status, .body = dump_json(OrderedJson{{"error", std::move(error)}})};
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

Response short_of_memory(ErrorShape error) {
  return error(429, "overloaded", "other requests hold the server's memory; try again in a moment", "");
}

}  // namespace turnout::serving::http
