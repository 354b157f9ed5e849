// Tells what language a text is in, with CLD2.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::routing {

// Whether this is the ISO 639-1 code of a language that can be told from others.
bool is_language_code(const std::string& code);

bool is_letter(char32_t code);
// Accented and phonetic letters count as Latin.
bool is_latin(char32_t code);

// How ready the detector is to name a language for a few words.
enum class LanguageGuess { kExpectsEnglish, kCautious, kBestEffort };

// Thread-safe.
class LanguageSet {
 public:
  explicit LanguageSet(const std::vector<std::string>& codes);
  // Goes by the model's name, and takes a model that it does not know to read English.
  static LanguageSet of_model(std::string_view model);

  // `text` is valid UTF-8. Returns nothing if the detector names no language.
  std::optional<bool> has_language_of(std::string_view text, LanguageGuess guess) const;

 private:
  std::vector<int> languages_;
};

}  // namespace turnout::routing
