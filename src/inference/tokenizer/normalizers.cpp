#include <algorithm>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "inference/tokenizer/components.h"
#include "inference/tokenizer/pattern.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

// The ideographs that the reference pads, which leaves out U+2B820 to U+2B91F and later extensions.
bool is_chinese(char32_t code) {
  static constexpr std::array<std::pair<char32_t, char32_t>, 7> kRanges{{{0x4E00, 0x9FFF},
                                                                         {0x3400, 0x4DBF},
                                                                         {0xF900, 0xFAFF},
                                                                         {0x20000, 0x2A6DF},
                                                                         {0x2A700, 0x2B81F},
                                                                         {0x2B920, 0x2CEAF},
                                                                         {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(kRanges,
                             [&](auto range) { return code >= range.first && code <= range.second; });
}

bool is_noise(char32_t code) {
  return code == 0xFFFD || (is_invisible(code) && code != '\t' && code != '\n' && code != '\r');
}

std::string to_nfc(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  append_nfc(text, out);
  return out;
}

Normalizer read_prepend(JsonView normalizer) {
  return {[prefix = std::string(normalizer.at("prepend").string())](std::string_view text) {
    return text.empty() ? "" : std::string(prefix).append(text);
  }};
}

Normalizer read_replace(JsonView normalizer) {
  const Pattern pattern(normalizer.at("pattern"));
  return {[pattern, content = std::string(normalizer.at("content").string())](std::string_view text) {
    std::string out;
    out.reserve(text.size());
    pattern.scan(text, [&](std::size_t begin, std::size_t end, bool matched) {
      out += matched ? content : text.substr(begin, end - begin);
      return true;
    });
    return out;
  }};
}

Normalizer read_normalizer_sequence(JsonView normalizer) {
  std::vector<Normalizer> steps;
  normalizer.at("normalizers").each_item([&](JsonView step) { steps.push_back(read_normalizer(step)); });
  // A sequence of several cannot be cut: after one step, what stands before a space may no longer be ASCII.
  if (steps.size() == 1) return std::move(steps[0]);
  return {[all = std::move(steps)](std::string_view text) {
    std::string out(text);
    for (const Normalizer& step : all) out = step.normalize(out);
    return out;
  }};
}

}  // namespace

BertNormalizer::BertNormalizer(JsonView normalizer)
    : clean_(normalizer.flag("clean_text", true)),
      pad_chinese_(normalizer.flag("handle_chinese_chars", true)),
      lowercase_(normalizer.flag("lowercase", true)),
      strip_accents_(normalizer.flag("strip_accents", lowercase_)) {
  for (std::size_t byte = 0; byte < 0x80; ++byte) {
    std::string out;
    append_normalized(std::string(1, static_cast<char>(byte)), out);
    if (out.size() == 1) ascii_[byte] = out[0];
  }
}

std::string BertNormalizer::normalize(std::string_view text) const {
  const auto mapped = [this](char byte) { return ascii_[static_cast<std::uint8_t>(byte)]; };
  std::string out;
  out.reserve(text.size());
  for (auto plain = text.begin(); plain != text.end();) {
    const auto other = std::find_if_not(plain, text.end(), mapped);
    out.append(std::string_view(plain, other));
    std::transform(plain, other, out.end() - (other - plain), mapped);
    plain = std::find_if(other, text.end(), mapped);
    if (plain != other) append_normalized({other, plain}, out);
  }
  return out;
}

void BertNormalizer::append_normalized(std::string_view text, std::string& out) const {
  std::u32string codes;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t code = next_character(text, at);
    if (clean_ && is_noise(code)) continue;
    if (pad_chinese_ && is_chinese(code)) {
      codes += {U' ', code, U' '};
    } else {
      codes += clean_ && is_whitespace(code) ? U' ' : code;
    }
  }
  if (strip_accents_) {
    decompose(codes);
    std::erase_if(codes, is_nonspacing_mark);
  }
  for (const char32_t code : codes) (lowercase_ ? append_lowercase : append_utf8)(code, out);
}

Normalizer read_normalizer(JsonView normalizer) {
  const std::string_view type = normalizer.at("type").string();
  if (type == "BertNormalizer")
    return {std::bind_front(&BertNormalizer::normalize, BertNormalizer(normalizer)), true};
  if (type == "NFC") return {to_nfc, true};
  if (type == "Precompiled") return read_precompiled(normalizer);
  if (type == "Prepend") return read_prepend(normalizer);
  if (type == "Replace") return read_replace(normalizer);
  if (type == "Sequence") return read_normalizer_sequence(normalizer);
  normalizer.at("type").refuse();
}

}  // namespace turnout::inference
