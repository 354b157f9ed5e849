#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "inference/tokenizer/json_view.h"

struct pcre2_real_code_8;

namespace turnout::inference {

// A literal or a regular expression. Immutable and thread-safe.
class Pattern {
 public:
  // Gets the span [begin, end), and returns whether to go on.
  using SpanSink = std::function<bool(std::size_t begin, std::size_t end, bool matched)>;

  // {"String": ...} or {"Regex": ...}
  explicit Pattern(JsonView pattern);
  // A regular expression that the component `owner` implies.
  Pattern(std::string_view regex, JsonView owner);

  // Covers valid UTF-8 with the matches, which may be empty, and the gaps between them.
  // False if `sink` stopped it.
  bool scan(std::string_view text, const SpanSink& sink) const;

 private:
  void compile(std::string_view source, bool literal, JsonView owner);

  std::shared_ptr<pcre2_real_code_8> code_;
  std::string location_;
};

}  // namespace turnout::inference
