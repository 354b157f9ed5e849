// Finds text in a language that a model was not trained on. The model may spell it, but its vectors mean
// little, so the router's prediction for it is worth nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "inference/tokenizer/tokenizer.h"
#include "routing/language/language_set.h"
#include "serving/screen/rule.h"

namespace turnout::serving::screen {

// Thread-safe.
class Languages {
 public:
  // With no `codes` it goes by the model's name, and takes a model that it does not know to read English.
  Languages(const std::vector<std::string>& codes, std::string_view model, inference::Tokenizer tokenizer);

  // Phrases of `text` in other languages. Those of a short message need less evidence than those of a
  // document, in which names and code would add up to a false match.
  std::vector<Span> foreign_in(std::string_view text, bool is_short_message) const;

 private:
  struct Phrase;
  struct Lacking {
    std::size_t words = 0;  // that are not one token
    bool are_names = true;
  };

  bool reads(std::string_view text, bool expects_english, bool if_unknown) const;
  Lacking lacking_in(std::string_view text, const Phrase& phrase) const;
  bool is_foreign_phrase(std::string_view text, const Phrase& phrase) const;
  bool is_foreign_message(std::string_view text, const Phrase& all) const;

  routing::LanguageSet known_;
  inference::Tokenizer tokenizer_;
};

}  // namespace turnout::serving::screen
