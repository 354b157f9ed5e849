#include "routing/llm/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "base/utf8.h"

namespace turnout::routing {
namespace {

// "<|im_end|>", "</s>", "[INST]", "[/INST]"; but not "a < b" or "x[i]".
bool opens_marker(std::string_view text) {
  if (text.size() < 3) return false;
  if (text[0] == '[') return text[1] == '/' || (is_ascii_upper(text[1]) && is_ascii_upper(text[2]));
  return text[0] == '<' && text[1] != ' ' && text[1] != '=' && !is_ascii_digit(text[1]);
}

// The letters, marks and numbers of the case-folded text, and those of its characters that are in `signs`.
std::string key_of(std::string_view text, std::string_view signs) {
  std::string valid = repair_utf8(text);
  std::erase(valid, '\0');
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(valid.c_str())), &std::free);
  if (!folded) throw std::bad_alloc();
  std::string key;
  for (const utf8proc_uint8_t* at = folded.get(); *at != 0;) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t bytes = utf8proc_iterate(at, -1, &code);
    const std::string_view character(reinterpret_cast<const char*>(at), bytes);
    const char group = utf8proc_category_string(code)[0];
    if (group == 'L' || group == 'M' || group == 'N' || signs.find(character) != std::string_view::npos)
      key += character;
    at += bytes;
  }
  return key;
}

}  // namespace

std::string quoted_text(std::string_view text) {
  std::string quoted = "\"";
  for (; !text.empty(); text.remove_prefix(1)) {
    const char c = text[0];
    if (c == '\n') {
      quoted += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ' || opens_marker(text)) {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : trim(text)) {
    if (static_cast<unsigned char>(c) > ' ') {
      line += c;
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  return line;
}

std::string shortened(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  return fmt::format("{} ... {}", utf8_prefix(text, bytes / 2), utf8_suffix(text, bytes / 2));
}

std::vector<std::string_view> lines_in(std::string_view answer) {
  std::vector<std::string_view> lines;
  for (const std::string_view untrimmed : split(answer, '\n')) {
    const std::string_view line = trim(untrimmed);
    const bool is_fence = line.starts_with("```") && line.rfind("```") == 0;
    if (!line.empty() && !is_fence) lines.push_back(line);
  }
  return lines;
}

std::string_view without_list_mark(std::string_view line) {
  const std::string_view number = line.substr(0, line.find_first_not_of("0123456789"));
  const std::string_view rest = line.substr(number.size());
  if (!number.empty()) return rest.starts_with(". ") || rest.starts_with(") ") ? trim(rest.substr(2)) : line;
  for (const std::string_view bullet : {"- ", "* ", "\u2022 "}) {
    if (line.starts_with(bullet)) return trim(line.substr(bullet.size()));
  }
  return line;
}

std::string text_key(std::string_view text) {
  return key_of(text, "");
}

std::string name_key(std::string_view name) {
  return key_of(name, "+#");
}

}  // namespace turnout::routing
