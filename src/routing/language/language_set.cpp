#include "routing/language/language_set.h"

// CLD2's headers use FILE without including this.
#include <cstdio>
// clang-format off
#include <cld2/public/compact_lang_det.h>
#include <cld2/public/encodings.h>
// clang-format on

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::routing {
namespace {

// The languages on paraphrase-multilingual-MiniLM-L12-v2's card. Other multilingual encoders read them too.
constexpr std::string_view kMultilingual =
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nb "
    "nl pl pt ro ru sk sl sq sr sv th tr uk ur vi zh";

CLD2::Language language_of(const std::string& code) {
  // CLD2 has older codes for these two.
  return CLD2::GetLanguageFromName(code == "he" ? "iw" : code == "nb" ? "no" : code.c_str());
}

}  // namespace

bool is_language_code(const std::string& code) {
  return code.size() == 2 && language_of(code) != CLD2::UNKNOWN_LANGUAGE;
}

bool is_letter(char32_t code) {
  return code != '_' && inference::is_word_character(code) && !inference::is_numeric(code);
}

bool is_latin(char32_t code) {
  return code < 0x0370 || (code >= 0x1E00 && code < 0x1F00);
}

LanguageSet::LanguageSet(const std::vector<std::string>& codes) {
  for (const std::string& code : codes) languages_.push_back(language_of(code));
  if (std::ranges::count(languages_, CLD2::CHINESE) > 0) languages_.push_back(CLD2::CHINESE_T);
}

LanguageSet LanguageSet::of_model(std::string_view model) {
  const std::string name = ascii_lowercase(model);
  const bool is_multilingual =
      name.find("multilingual") != std::string::npos || name.find("xlm-r") != std::string::npos;
  const std::vector<std::string_view> codes = split(is_multilingual ? kMultilingual : "en", ' ');
  return LanguageSet(std::vector<std::string>(codes.begin(), codes.end()));
}

std::optional<bool> LanguageSet::has_language_of(std::string_view text, LanguageGuess guess) const {
  const CLD2::CLDHints hints{
      nullptr, nullptr, CLD2::UNKNOWN_ENCODING,
      guess == LanguageGuess::kExpectsEnglish ? CLD2::ENGLISH : CLD2::UNKNOWN_LANGUAGE};
  std::array<CLD2::Language, 3> languages{};
  std::array<int, 3> percents{};
  std::array<double, 3> scores{};
  int bytes = 0;
  bool is_reliable = false;
  // CLD2 reads a few bytes past the end.
  const std::string padded = std::string(text) + "    ";
  CLD2::ExtDetectLanguageSummary(padded.data(), static_cast<int>(text.size()), true, &hints,
                                 guess == LanguageGuess::kBestEffort ? CLD2::kCLDFlagBestEffort : 0,
                                 languages.data(), percents.data(), scores.data(), nullptr, &bytes,
                                 &is_reliable);
  if (languages[0] == CLD2::UNKNOWN_LANGUAGE) return std::nullopt;
  return std::ranges::count(languages_, languages[0]) > 0;
}

}  // namespace turnout::routing
