// SentencePiece's character map: the size of a trie in bytes, the trie as a double array of 32-bit units, and
// the replacements, each ending in a NUL. Numbers are little-endian.
#include <utf8proc.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/escapes.h"
#include "base/utf8.h"
#include "inference/tokenizer/components.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

constexpr std::size_t kUnitBytes = 4;
// The reference looks a grapheme up as a whole only if it is this short.
constexpr std::size_t kMaxGraphemeBytes = 5;

std::string decode_base64(JsonView encoded) {
  const std::string_view text = encoded.string();
  if (!std::ranges::all_of(text.substr(0, text.find_last_not_of('=') + 1), is_base64_digit))
    encoded.reject("expected base64");
  return base64_decoded(text);
}

std::uint32_t little_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (std::size_t i = kUnitBytes; i-- > 0;) value = value << 8 | static_cast<std::uint8_t>(bytes[i]);
  return value;
}

// A node's child for a byte is at position ^ offset() ^ byte, and its value where that for byte 0 would be.
struct Unit {
  std::uint32_t bits;

  bool is_value() const { return bits >> 31 != 0; }
  std::uint32_t value() const { return bits & 0x7FFFFFFF; }
  bool is_reached_by(std::uint8_t byte) const { return !is_value() && (bits & 0xFF) == byte; }
  bool ends_key() const { return (bits & 0x100) != 0; }
  std::uint32_t offset() const { return bits >> 10 << ((bits & 0x200) != 0 ? 8 : 0); }
};

class Precompiled {
 public:
  explicit Precompiled(JsonView charsmap) {
    if (!load(decode_base64(charsmap))) charsmap.reject("the character map is damaged");
  }

  std::string normalize(std::string_view text) const {
    std::string out;
    out.reserve(text.size());
    std::size_t grapheme = 0;
    std::int32_t previous = 0;
    std::int32_t state = 0;
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t start = at;
      const auto code = static_cast<std::int32_t>(next_character(text, at));
      const bool plain = previous < 0x80 && code < 0x80 && previous != '\r';
      if (start > 0 && (plain || utf8proc_grapheme_break_stateful(previous, code, &state))) {
        append_grapheme(text.substr(grapheme, start - grapheme), out);
        grapheme = start;
        state = 0;
      }
      previous = code;
    }
    append_grapheme(text.substr(grapheme), out);
    return out;
  }

  bool can_cut_at_spaces() const { return !units_[units_[0].offset() ^ ' '].is_reached_by(' '); }

 private:
  // Checks every link, so that find() need not.
  bool load(std::string_view bytes) {
    if (bytes.size() < kUnitBytes) return false;
    const std::size_t trie_bytes = little_endian(bytes);
    bytes.remove_prefix(kUnitBytes);
    if (trie_bytes < kUnitBytes || trie_bytes > bytes.size()) return false;
    for (std::size_t i = 0; i < trie_bytes / kUnitBytes; ++i) {
      units_.push_back({little_endian(bytes.substr(i * kUnitBytes))});
    }
    replacements_ = bytes.substr(units_.size() * kUnitBytes);
    for (std::size_t position = 0; position < units_.size(); ++position) {
      const Unit unit = units_[position];
      if (unit.is_value()) continue;
      const std::size_t children = position ^ unit.offset();
      if ((children | 0xFF) >= units_.size()) return false;
      if (!unit.ends_key()) continue;
      const std::size_t start = units_[children].value();
      if (start >= replacements_.size() || is_continuation_byte(replacements_[start])) return false;
    }
    return !units_[0].is_value() && is_valid_utf8(replacements_);
  }

  // The replacement for the shortest key that starts `text`. The reference puts it for all of `text`.
  std::optional<std::string_view> find(std::string_view text) const {
    std::size_t children = units_[0].offset();
    for (const char character : text) {
      const auto byte = static_cast<std::uint8_t>(character);
      const Unit unit = units_[children ^ byte];
      if (byte == 0 || !unit.is_reached_by(byte)) break;
      children ^= byte ^ unit.offset();
      if (unit.ends_key()) return replacements_.c_str() + units_[children].value();
    }
    return std::nullopt;
  }

  void append_grapheme(std::string_view grapheme, std::string& out) const {
    if (const auto whole = grapheme.size() <= kMaxGraphemeBytes ? find(grapheme) : std::nullopt) {
      out += *whole;
      return;
    }
    while (!grapheme.empty()) {
      const std::string_view character = grapheme.substr(0, character_bytes(grapheme[0]));
      out += find(character).value_or(character);
      grapheme.remove_prefix(character.size());
    }
  }

  std::vector<Unit> units_;
  std::string replacements_;
};

}  // namespace

Normalizer read_precompiled(JsonView normalizer) {
  Precompiled map(normalizer.at("precompiled_charsmap"));
  const bool can_cut_at_spaces = map.can_cut_at_spaces();
  return {std::bind_front(&Precompiled::normalize, std::move(map)), can_cut_at_spaces};
}

}  // namespace turnout::inference
