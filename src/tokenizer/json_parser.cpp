#include <utf8proc.h>

#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "tokenizer/json_view.h"
#include "tokenizer/unicode.h"

namespace turnout {
namespace {

constexpr int kMaxDepth = 64;
constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;
// A little under what real vocabularies take, so that the array of nodes is allocated once.
constexpr std::size_t kBytesPerNode = 6;

}  // namespace

class JsonDocument::Parser {
 public:
  explicit Parser(JsonDocument& document) : document_(document), text_(document.text_) {}

  void read_document() {
    read_value(0);
    skip_spaces();
    if (at_ < text_.size()) fail_here("text follows the value");
  }

 private:
  [[noreturn]] void fail_here(std::string_view problem) const {
    const std::string_view before = text_.substr(0, at_);
    fail("{}: invalid JSON at line {}, column {}: {}; download or export the tokenizer again",
         document_.where_, std::ranges::count(before, '\n') + 1, before.size() - before.rfind('\n'),
         at_ < text_.size() ? problem : "the file ends too soon");
  }

  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  bool accept(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  bool accept(char byte) {
    if (peek() != byte) return false;
    ++at_;
    return true;
  }

  void skip_spaces() {
    std::size_t at = at_;
    for (; at < text_.size(); ++at) {
      const char byte = text_[at];
      if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t') break;
    }
    at_ = at;
  }

  void add(Kind kind, std::size_t size = 0, std::size_t position = 0) {
    Node& node = document_.nodes_.emplace_back();
    node.kind = kind;
    node.size = static_cast<std::uint32_t>(size);
    node.position = static_cast<std::uint32_t>(position);
  }

  void read_value(int depth) {
    skip_spaces();
    if (accept('"')) {
      read_string();
    } else if (peek() == '-' || is_ascii_digit(peek())) {
      read_number();
    } else if (accept('[')) {
      read_container(Kind::kArray, ']', depth + 1);
    } else if (accept('{')) {
      read_container(Kind::kObject, '}', depth + 1);
    } else if (accept("null")) {
      add(Kind::kNull);
    } else if (accept("true")) {
      add(Kind::kTrue);
    } else if (accept("false")) {
      add(Kind::kFalse);
    } else {
      fail_here("expected a value");
    }
  }

  void read_container(Kind kind, char closer, int depth) {
    if (depth > kMaxDepth) fail_here("nested too deeply");
    const std::size_t index = document_.nodes_.size();
    add(kind);
    std::uint32_t items = 0;
    for (skip_spaces(); !accept(closer); skip_spaces()) {
      if (items++ > 0 && !accept(',')) fail_here("expected a comma or a closing bracket");
      if (kind == Kind::kObject) read_key();
      read_value(depth);
    }
    document_.nodes_[index] = {kind, items, static_cast<std::uint32_t>(document_.nodes_.size())};
  }

  void read_key() {
    skip_spaces();
    if (!accept('"')) fail_here("expected a key");
    read_string();
    skip_spaces();
    if (!accept(':')) fail_here("expected a colon");
  }

  void read_digits() {
    if (!is_ascii_digit(peek())) fail_here("expected a digit");
    while (is_ascii_digit(peek())) ++at_;
  }

  void read_number() {
    const std::size_t start = at_;
    accept('-');
    if (!accept('0')) read_digits();
    if (accept('.')) read_digits();
    if (accept('e') || accept('E')) {
      if (!accept('+')) accept('-');
      read_digits();
    }
    add(Kind::kNumber, at_ - start, start);
  }

  // Up to the next quote or backslash.
  std::string_view read_plain_text() {
    const std::size_t start = at_;
    for (;;) {
      const auto byte = static_cast<std::uint8_t>(peek());
      if (byte == '"' || byte == '\\') return text_.substr(start, at_ - start);
      if (byte < ' ') fail_here("a control character in a string");
      if (byte < 0x80) {
        ++at_;
        continue;
      }
      std::int32_t code = 0;
      const auto bytes = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(&text_[at_]),
                                          static_cast<utf8proc_ssize_t>(text_.size() - at_), &code);
      if (bytes < 0) fail_here("invalid UTF-8");
      at_ += static_cast<std::size_t>(bytes);
    }
  }

  void read_string() {
    const std::string_view plain = read_plain_text();
    if (accept('"')) {
      add(Kind::kString, plain.size(), at_ - 1 - plain.size());
      return;
    }
    std::string& unescaped = document_.unescaped_;
    const std::size_t start = unescaped.size();
    unescaped += plain;
    while (accept('\\')) {
      append_utf8(read_escape(), unescaped);
      unescaped += read_plain_text();
    }
    ++at_;
    add(Kind::kUnescaped, unescaped.size() - start, start);
  }

  char32_t read_escape() {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::u32string_view kMeanings = U"\"\\/\b\f\n\r\t";
    if (const std::size_t which = kLetters.find(peek()); which != std::string_view::npos) {
      ++at_;
      return kMeanings[which];
    }
    if (!accept('u')) fail_here("an unknown escape");
    const char32_t high = read_hex();
    if (high < 0xD800 || high > 0xDFFF) return high;
    const char32_t low = high < 0xDC00 && accept("\\u") ? read_hex() : 0;
    if (low < 0xDC00 || low > 0xDFFF) fail_here("half a surrogate pair");
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
  }

  char32_t read_hex() {
    const std::string_view digits = text_.substr(at_, 4);
    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
    at_ += static_cast<std::size_t>(end - digits.data());
    if (end - digits.data() != 4) fail_here("expected four hexadecimal digits");
    return code;
  }

  JsonDocument& document_;
  std::string_view text_;
  std::size_t at_ = 0;
};

JsonDocument::JsonDocument(std::string_view text, std::string_view where) : text_(text), where_(where) {
  if (text.size() > kMaxFileBytes)
    fail("{}: a tokenizer may take at most {} MiB", where, kMaxFileBytes >> 20);
  nodes_.reserve(text.size() / kBytesPerNode);
  Parser(*this).read_document();
}

JsonView JsonDocument::root() const {
  return {this, 0};
}

}  // namespace turnout
