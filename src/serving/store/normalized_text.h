#pragma once

#include <string>
#include <string_view>

namespace turnout::serving {

// A text without what tells one way of writing it from another: case, Unicode form, width, spacing, invisible
// characters, and the shape of quotes and dashes. Stores hold hashes of it, so these rules may not change.
class NormalizedText {
 public:
  NormalizedText() = default;
  explicit NormalizedText(std::string_view text) { append(text); }

  // Appends it as a new word.
  void append(std::string_view text);

  const std::string& bytes() const { return bytes_; }
  // Whether a word may start or end before that byte. In a script without spaces, any character may start
  // one.
  bool is_boundary(std::size_t at) const { return at == bytes_.size() || starts_[at] != 0; }

 private:
  void add_ascii(char c);
  void add(char32_t code);
  void put(char32_t code, bool starts);
  void put_marks();

  std::string bytes_;
  std::string starts_;  // 0 or 1 for each byte
  char32_t last_ = 0;   // the last code point that was no combining mark
  bool is_in_word_ = false;
  std::u32string marks_;  // the marks after that, yet to be put in order
};

}  // namespace turnout::serving
