#include "http/wire.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"

namespace turnout::http {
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

bool parse_target(std::string_view target, Request& request) {
  if (!target.starts_with('/')) return false;
  const auto [path, query] = cut(target.substr(1), '?');
  request.raw_query = query;
  if (!path.empty()) {
    for (const std::string_view segment : split(path, '/')) {
      if (!decode(segment, '+', request.path.emplace_back())) return false;
    }
  }
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const auto [raw_name, raw_value] = cut(pair, '=');
    std::string name;
    std::string value;
    if (!decode(raw_name, ' ', name) || !decode(raw_value, ' ', value)) return false;
    request.query[std::move(name)] = std::move(value);
  }
  return true;
}

void append_header(std::string& head, std::string_view name, std::string_view value) {
  constexpr std::size_t kMostValueBytes = 2048;
  for (const char c : name) head += is_ascii_letter(c) || (c >= '0' && c <= '9') ? c : '-';
  head += ": ";
  for (const char c : value.substr(0, kMostValueBytes)) head += c >= ' ' && c <= '~' ? c : '?';
  head += "\r\n";
}

}  // namespace turnout::http
