#include "serving/http/wire.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"

namespace turnout::serving::http {
namespace {

bool decode(std::string_view text, char plus, std::string& decoded) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i] == '+' ? plus : text[i];
      continue;
    }
    if (text.size() - i < 3) return false;
    unsigned char byte = 0;
    const char* digits = text.data() + i + 1;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return false;
    decoded += static_cast<char>(byte);
    i += 2;
  }
  return true;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string_view::npos ? "" : text.substr(at + 1)};
}

}  // namespace

const char* parse_target(std::string_view target, Request& request) {
  constexpr const char* kBadEscape = "each % in the path and the query must have two hexadecimal digits";
  constexpr std::ptrdiff_t kMaxParts = 256;  // each takes far more memory than its one byte
  if (!target.starts_with('/')) return "the path must start with /";
  if (std::ranges::count(target, '/') + std::ranges::count(target, '&') > kMaxParts)
    return "the path and the query have over 256 parts";
  const auto [path, query] = cut(target.substr(1), '?');
  request.raw_query = query;
  if (!path.empty()) {
    for (const std::string_view segment : split(path, '/')) {
      if (!decode(segment, '+', request.path.emplace_back())) return kBadEscape;
    }
  }
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const auto [raw_name, raw_value] = cut(pair, '=');
    std::string name;
    std::string value;
    if (!decode(raw_name, ' ', name) || !decode(raw_value, ' ', value)) return kBadEscape;
    request.query[std::move(name)] = std::move(value);
  }
  return nullptr;
}

void append_header(std::string& head, std::string_view name, std::string_view value) {
  constexpr std::string_view kOtherInNames = "0123456789!#$%&'*+.^_`|~";
  for (const char c : name)
    head += is_ascii_letter(c) || kOtherInNames.find(c) != std::string_view::npos ? c : '-';
  head += ": ";
  for (const char c : value)
    head += (static_cast<unsigned char>(c) >= ' ' && c != '\x7f') || c == '\t' ? c : '?';
  head += "\r\n";
}

}  // namespace turnout::serving::http
