#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "inference/tokenizer/json_view.h"

namespace turnout::inference {

// Gets a piece that is never empty and lasts only for the call, and returns whether to go on.
using PieceSink = std::function<bool(std::string_view)>;

// Splits valid UTF-8, which is not empty, into the words that the model sees.
class PreTokenizer {
 public:
  virtual ~PreTokenizer() = default;

  // False if `sink` stopped it.
  virtual bool split(std::string_view text, const PieceSink& sink) const = 0;

  // The same for the stretch that starts the whole text, and whether that makes a difference.
  virtual bool split_start(std::string_view text, const PieceSink& sink) const { return split(text, sink); }
  virtual bool marks_start() const { return false; }

  // Whether a space always ends a word and does nothing else.
  virtual bool can_cut_at_spaces() const { return false; }

  // Whether the model is to read the words as bytes.
  virtual bool is_byte_level() const { return false; }
};

std::unique_ptr<PreTokenizer> read_pre_tokenizer(JsonView pre_tokenizer);

}  // namespace turnout::inference
