#include "serving/screen/decoding.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/escapes.h"
#include "base/number.h"
#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::serving::screen {
namespace {

struct Escape {
  char32_t code;
  std::size_t bytes;
};

// JSON inside JSON doubles its backslashes, so any few of them count as one.
std::optional<Escape> backslash_escape(std::string_view text) {
  const std::size_t slashes = text.substr(0, 8).find_first_not_of('\\');
  if (slashes == std::string_view::npos) return std::nullopt;
  constexpr std::string_view kLetters = "nrt\"/";
  if (const std::size_t which = kLetters.find(text[slashes]); which != std::string_view::npos)
    return Escape{static_cast<char32_t>("\n\r\t\"/"[which]), slashes + 1};
  const std::optional<char32_t> code = hex_escape(text.substr(slashes), "u", 4);
  return code ? std::optional(Escape{*code, slashes + 5}) : std::nullopt;
}

std::optional<Escape> entity(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, char32_t>, 6> kNamed{
      {{"&nbsp;", ' '}, {"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}}};
  for (const auto& [name, code] : kNamed) {
    if (text.starts_with(name)) return Escape{code, name.size()};
  }
  const std::size_t end = text.substr(0, 10).find(';');
  if (!text.starts_with("&#") || end == std::string_view::npos) return std::nullopt;
  const std::optional<char32_t> code = text[2] == 'x' ? to_number<std::uint32_t>(text.substr(3, end - 3), 16)
                                                      : to_number<std::uint32_t>(text.substr(2, end - 2));
  return code ? std::optional(Escape{*code, end + 1}) : std::nullopt;
}

std::optional<Escape> percent_escape(std::string_view text) {
  std::string bytes;
  while (bytes.empty() || bytes.size() < inference::character_bytes(bytes[0])) {
    const auto byte = hex_escape(text.substr(3 * bytes.size()), "%", 2);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  std::size_t at = 0;
  return is_valid_utf8(bytes) ? std::optional(Escape{inference::next_character(bytes, at), 3 * bytes.size()})
                              : std::nullopt;
}

char32_t next_unescaped(std::string_view text, std::size_t& at) {
  std::optional<Escape> escape;
  if (text[at] == '\\') escape = backslash_escape(text.substr(at));
  if (text[at] == '&') escape = entity(text.substr(at));
  if (text[at] == '%') escape = percent_escape(text.substr(at));
  if (!escape) return inference::next_character(text, at);
  at += escape->bytes;
  return utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(escape->code)) ? escape->code : U' ';
}

// Normalises one character at a time, so that each byte can be traced to its source.
void append_compatible(char32_t code, std::string& text) {
  // Unicode's tags are invisible copies of ASCII, which models read.
  constexpr char32_t kTags = 0xE0000;
  if (code >= kTags + ' ' && code <= kTags + '~') code -= kTags;
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  std::array<utf8proc_int32_t, 32> codes{};
  int boundary = 0;
  utf8proc_ssize_t count = utf8proc_decompose_char(
      static_cast<utf8proc_int32_t>(code), codes.data(), codes.size(),
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE), &boundary);
  count = utf8proc_normalize_utf32(codes.data(), std::max<utf8proc_ssize_t>(count, 0), UTF8PROC_COMPOSE);
  for (utf8proc_ssize_t i = 0; i < count; ++i) append_utf8(static_cast<char32_t>(codes.at(i)), text);
}

// The alphabet for URLs has '-' and '_' in place of '+' and '/'.
char standard_base64(char c) {
  return c == '-' ? '+' : c == '_' ? '/' : c;
}

// Paths, names and hexadecimal have the same alphabet, but not so many capitals among small letters.
bool looks_encoded(std::string_view run) {
  return std::ranges::count_if(run, is_ascii_upper) * 5 >= std::ssize(run) &&
         std::ranges::any_of(run, is_ascii_lower);
}

bool is_text(std::string_view bytes) {
  const auto is_control = [](char c) {
    return is_ascii(c) && c < ' ' && c != '\x1b' && kWhiteSpace.find(c) == std::string_view::npos;
  };
  return is_valid_utf8(bytes) && std::ranges::none_of(bytes, is_control) && !bytes.starts_with("%PDF");
}

}  // namespace

PlainText::PlainText(std::string_view source) {
  for (std::size_t at = 0; at < source.size();) {
    const std::size_t begin = at;
    append_compatible(next_unescaped(source, at), text_);
    sources_.resize(text_.size(), {begin, at});
  }
  if (text_ == source) sources_ = {};
}

Span PlainText::in_source(Span span) const {
  if (sources_.empty() || span.size() == 0) return span;
  return {sources_.at(span.begin).begin, sources_.at(span.end - 1).end};
}

std::vector<Span> base64_runs(std::string_view text) {
  constexpr std::size_t kMinRun = 12;
  constexpr std::size_t kMinWrappedLine = 60;
  const auto end_of_line = [&](std::size_t at) {
    while (at < text.size() && is_base64_digit(standard_base64(text[at]))) ++at;
    return at;
  };
  std::vector<Span> runs;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = end_of_line(begin);
    for (std::size_t line = begin; end - line >= kMinWrappedLine && (end - line) % 4 == 0;) {
      const std::size_t next = end + (text.substr(end, 2) == "\r\n" ? 2
                                      : text.substr(end, 1) == "\n" ? 1
                                                                    : 0);
      const std::size_t next_end = end_of_line(next);
      // A word that starts a line of prose is no part of it.
      if (next_end == next || text.substr(next_end, 1) == " " ||
          !looks_encoded(text.substr(line, end - line)))
        break;
      line = next;
      end = next_end;
    }
    if (end - begin >= kMinRun && looks_encoded(text.substr(begin, end - begin)))
      runs.push_back({begin, end});
  }
  return runs;
}

std::optional<std::string> decoded_text(std::string_view encoded) {
  if (const std::size_t comma = encoded.find(','); encoded.starts_with("data:") && comma != encoded.npos) {
    const bool is_base64 = encoded.substr(0, comma).ends_with(";base64");
    encoded.remove_prefix(comma + 1);
    if (!is_base64) return std::string(encoded);
  }
  std::string digits;
  for (const char c : trim(encoded, "= \r\n")) {
    if (c == '\r' || c == '\n') continue;
    digits += standard_base64(c);
    if (!is_base64_digit(digits.back())) return std::nullopt;
    // A zero among the first bytes marks a binary file, so the rest need not be decoded.
    if (digits.size() == 64 && base64_decoded(digits).find('\0') != std::string::npos) return std::nullopt;
  }
  std::string bytes = base64_decoded(digits);
  return is_text(bytes) ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace turnout::serving::screen
