#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "inference/tokenizer/json_view.h"

namespace turnout::inference {

// Rewrites valid UTF-8 as valid UTF-8.
class Normalizer {
 public:
  virtual ~Normalizer() = default;

  virtual std::string normalize(std::string_view text) const = 0;

  // Whether a space after an ASCII character stays a space, and the two sides do not affect each other.
  virtual bool can_cut_at_spaces() const = 0;
};

std::unique_ptr<Normalizer> read_normalizer(JsonView normalizer);
std::unique_ptr<Normalizer> read_precompiled(JsonView normalizer);

class BertNormalizer final : public Normalizer {
 public:
  explicit BertNormalizer(JsonView normalizer);

  std::string normalize(std::string_view text) const override;
  bool can_cut_at_spaces() const override { return true; }

  // The same without the short cut for ASCII.
  void append_normalized(std::string_view text, std::string& out) const;

 private:
  bool clean_;
  bool pad_chinese_;
  bool lowercase_;
  bool strip_accents_;
  // What each byte becomes, or 0 if it is not simply one ASCII character for another.
  std::array<char, 256> ascii_{};
};

}  // namespace turnout::inference
