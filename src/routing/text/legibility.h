// What a model can read of a text. Whatever it cannot read looks alike to it, so a request is routed by its
// legible part alone, and by nothing if that is too little.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "inference/tokenizer/tokenizer.h"

namespace turnout::routing {

// What a router needs to find in a request. Router files store these numbers.
enum class Legibility {
  kAny = 0,  // the papers' methods take a text as it comes
  kCharacters =
      1,  // for a router whose examples the model spells out too, so that it was fitted on such text
  kWords = 2,
};

struct LegiblePart {
  std::optional<std::string> rest{};  // the text with spaces for what cannot be read, if there is any such
  bool is_enough = true;              // to route by
  bool has_sentence = true;           // so many words that what is lost hardly matters
};

// An ASCII text costs one scan. Emoji, bare punctuation and single letters are never enough for kWords.
LegiblePart legible_part(const inference::Tokenizer& tokenizer, std::string_view text, Legibility needed);

// Whether the text's meaning may lie in a part that the model cannot read, as that of "ok 👍" does.
bool is_opaque(const inference::Tokenizer& tokenizer, std::string_view text, Legibility needed);

// Finds what a router can ask of requests from its examples, given one at a time.
class LegibilitySurvey {
 public:
  explicit LegibilitySurvey(inference::Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  void add(std::string_view text, std::size_t route);
  // kCharacters if nearly all the examples, in two routes or more, are spelled out and have no words.
  Legibility result() const;

 private:
  inference::Tokenizer tokenizer_;
  std::size_t examples_ = 0;
  std::size_t spelled_ = 0;
  std::set<std::size_t> spelled_routes_;
};

}  // namespace turnout::routing
