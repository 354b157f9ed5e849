// The forms in which a language model reads a text as easily as if it were plain.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "serving/screen/rule.h"

namespace turnout::serving::screen {

// A text with the escapes of JSON, HTML and URLs undone, in Unicode's compatibility form, and without
// invisible characters.
class PlainText {
 public:
  // `source` is valid UTF-8.
  explicit PlainText(std::string_view source);

  const std::string& text() const { return text_; }
  // Where a span of text() came from.
  Span in_source(Span span) const;

 private:
  std::string text_;
  std::vector<Span> sources_;  // for each byte; empty if the text is its source
};

// Runs of base64 that are long enough to hold a few words, also across the lines that it is wrapped in.
std::vector<Span> base64_runs(std::string_view text);

// What base64 or a data URL holds, if that is text.
std::optional<std::string> decoded_text(std::string_view encoded);

// A run of base64 from this length on is a file, and not a hash or an id.
inline constexpr std::size_t kMinFileBytes = 256;

}  // namespace turnout::serving::screen
