#include "base/json.h"

#include <array>
#include <charconv>

#include "base/escapes.h"
#include "base/fail.h"
#include "base/json_string.h"
#include "base/utf8.h"

namespace turnout::inline base {
namespace {

// Copying and printing a value recurse, so depth is checked before anything is built.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

// "parse error at line 1, column 9: syntax error while parsing value - CAUSE; last read: '...'"
std::string position_and_cause(std::string message, bool one_line) {
  message = message.substr(0, message.find("; last read:"));
  const std::size_t position = message.find(one_line ? "column " : "line ");
  const std::size_t colon = message.find(": ");
  const std::size_t dash = message.find(" - ");
  if (position >= colon || dash == std::string::npos) return ": " + excerpt(message, 120);
  return fmt::format(" at {}: {}", message.substr(position, colon - position), message.substr(dash + 3));
}

}  // namespace

double shortest_double(float value) {
  std::array<char, 32> digits{};
  const char* end =
      std::to_chars(digits.data(), digits.data() + digits.size(), value, std::chars_format::scientific).ptr;
  double widened = value;
  std::from_chars(digits.data(), end, widened);
  return widened;
}

Json parse_json(std::string_view text, std::string_view where) {
  if (nests_too_deeply(text)) fail("{}: JSON nested more than {} deep", where, kMaxJsonDepth);
  // The parser takes a NUL for the end of the input, and would drop what follows.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    fail("{}: invalid JSON: byte {} is a NUL", where, nul + 1);
  }
  try {
    std::string mended;
    return Json::parse(without_lone_surrogates(text, mended));
  } catch (const Json::exception& error) {
    const bool one_line = text.find('\n') == std::string_view::npos;
    fail("{}: invalid JSON{}", where, position_and_cause(describe(error), one_line));
  }
}

bool is_valid_json(std::string_view text) {
  std::string mended;
  return Json::accept(without_lone_surrogates(text, mended));
}

std::string dump_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string dump_json(const OrderedJson& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string json_string(std::string_view text) {
  return dump_json(Json(text));
}

std::string describe(const Json::exception& error) {
  const std::string_view message = error.what();
  const std::size_t tag_end = message.find("] ");
  return std::string(tag_end == std::string_view::npos ? message : message.substr(tag_end + 2));
}

}  // namespace turnout::inline base
