// The only file that sees simdjson. It uses the On-Demand interface, because the other one drops the digits
// of a number, which Unigram needs, and the position of a fault.
#include <simdjson.h>

#include <algorithm>

#include "base/fail.h"
#include "inference/tokenizer/json_view.h"

namespace turnout::inference {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr int kMaxDepth = 64;
constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;
// A little under what real vocabularies take, so that the array of nodes is allocated once.
constexpr std::size_t kBytesPerNode = 6;
constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kCutOff = "it is cut off";

std::string_view trim_end(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string_view describe(simdjson::error_code code) {
  switch (code) {
    case simdjson::DEPTH_ERROR:
      return "nested too deeply";
    case simdjson::INCORRECT_TYPE:
    case simdjson::NUMBER_ERROR:
      return "a malformed value";
    case simdjson::STRING_ERROR:
      return "a malformed escape";
    case simdjson::TAPE_ERROR:
      return "a comma, colon, bracket or value is missing or misplaced";
    case simdjson::UNCLOSED_STRING:
      return "a string is never closed";
    case simdjson::UNESCAPED_CHARS:
      return "a control character in a string";
    case simdjson::UTF8_ERROR:
      return "invalid UTF-8";
    default:
      return simdjson::error_message(code);
  }
}

}  // namespace

class JsonDocument::Parser {
 public:
  Parser(JsonDocument& document, std::string_view text) : document_(document), text_(text) {}

  void read_document() {
    const std::string_view text = trim_end(text_);
    if (text.empty()) fail_at(nullptr, "it is empty");
    const std::size_t start = text.find_first_not_of(kSpaces);
    if (text[start] != '{' && text[start] != '[') fail_at(&text[start], "expected an object");
    const bool closed = text.back() == '}' || text.back() == ']';

    ondemand::parser parser;
    ondemand::document json;
    if (const auto code = parser.iterate(text_).get(json))
      fail_at(nullptr, closed ? describe(code) : kCutOff);
    try {
      read_value(json.get_value(), 1);
    } catch (const simdjson::simdjson_error& error) {
      const char* at = position(json);
      if (!closed || at == nullptr) fail_at(nullptr, kCutOff);
      fail_at(at, describe(error.error()));
    }
    if (const char* at = position(json)) fail_at(at, "text follows the value");
  }

 private:
  // Null at the end of the text.
  const char* position(ondemand::document& json) const {
    const char* at = nullptr;
    const bool inside = json.current_location().get(at) == simdjson::SUCCESS;
    return inside && at < text_.data() + text_.size() ? at : nullptr;
  }

  [[noreturn]] void fail_at(const char* at, std::string_view problem) const {
    std::string place;
    if (at != nullptr) {
      const std::string_view before(text_.data(), at);
      place = fmt::format(" at line {}, column {}", std::ranges::count(before, '\n') + 1,
                          before.size() - before.rfind('\n'));
    }
    fail("{}: invalid JSON{}: {}; download or export the tokenizer again", document_.where_, place, problem);
  }

  void add_scalar(Kind kind, std::string_view text = {}) {
    document_.nodes_.push_back({kind, static_cast<std::uint32_t>(text.size()),
                                static_cast<std::uint32_t>(document_.scalars_.size())});
    document_.scalars_ += text;
  }

  void read_value(ondemand::value value, int depth) {
    switch (value.type().value()) {
      case ondemand::json_type::array:
        read_container(Kind::kArray, value, depth);
        break;
      case ondemand::json_type::object:
        read_container(Kind::kObject, value, depth);
        break;
      case ondemand::json_type::string:
        add_scalar(Kind::kString, value.get_string().value());
        break;
      case ondemand::json_type::number:
        add_scalar(Kind::kNumber, trim_end(value.raw_json_token()));
        value.get_double().value();  // only what is read gets checked
        break;
      case ondemand::json_type::boolean:
        add_scalar(value.get_bool().value() ? Kind::kTrue : Kind::kFalse);
        break;
      default:
        if (!value.is_null()) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
        add_scalar(Kind::kNull);
    }
  }

  void read_container(Kind kind, ondemand::value container, int depth) {
    if (depth > kMaxDepth) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
    const std::size_t index = document_.nodes_.size();
    document_.nodes_.emplace_back();
    std::uint32_t items = 0;
    if (kind == Kind::kArray) {
      for (const ondemand::value item : container.get_array()) {
        read_value(item, depth + 1);
        ++items;
      }
    } else {
      for (ondemand::field member : container.get_object()) {
        add_scalar(Kind::kString, member.unescaped_key().value());
        read_value(member.value(), depth + 1);
        ++items;
      }
    }
    document_.nodes_[index] = {kind, items, static_cast<std::uint32_t>(document_.nodes_.size())};
  }

  JsonDocument& document_;
  simdjson::padded_string text_;
};

JsonDocument::JsonDocument(std::string_view text, std::string_view where) : where_(where) {
  if (text.size() > kMaxFileBytes)
    fail("{}: a tokenizer may take at most {} MiB", where, kMaxFileBytes >> 20);
  nodes_.reserve(text.size() / kBytesPerNode);
  scalars_.reserve(text.size());
  Parser(*this, text).read_document();
}

JsonView JsonDocument::root() const {
  return {this, 0};
}

}  // namespace turnout::inference
