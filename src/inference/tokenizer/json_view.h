// A read-only JSON tree in one flat array. A vocabulary is megabytes of tiny strings and is read before a
// process's first decision, where base/json.h would spend tens of milliseconds allocating them one by one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::inference {

class JsonView;

class JsonDocument {
 public:
  JsonDocument(std::string_view text, std::string_view where);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  JsonView root() const;

 private:
  friend class JsonView;
  class Parser;

  enum class Kind : std::uint8_t { kNull, kTrue, kFalse, kNumber, kString, kArray, kObject };

  // A container is followed by its contents, each key by its value.
  struct Node {
    Kind kind;
    std::uint32_t size;      // a scalar's bytes, or a container's items
    std::uint32_t position;  // where a scalar is in scalars_, or the node after a container
  };

  std::string where_;
  std::string scalars_;  // the unescaped strings and the digits of the numbers
  std::vector<Node> nodes_;
};

// One value. Asking for what it is not throws an Error that names the file and the path to the value.
class JsonView {
 public:
  JsonView(const JsonDocument* document, std::uint32_t index) : document_(document), index_(index) {}

  bool is_array() const { return node().kind == Kind::kArray; }
  bool boolean() const;
  std::string_view string() const;
  std::string_view number_text() const;
  std::uint32_t integer_below(std::uint32_t bound) const;

  // The items of an array or the members of an object.
  std::size_t size() const;
  // Item 0 or 1 of an array of exactly two.
  JsonView of_pair(int which) const;

  // Null counts as missing.
  std::optional<JsonView> find(std::string_view key) const;
  JsonView at(std::string_view key) const;
  bool flag(std::string_view key, bool fallback) const;

  template <typename Visit>
  void each_item(const Visit& visit) const {
    expect(is_array(), "an array");
    for (JsonView item = inside(); item.index_ < node().position; item = item.after()) visit(item);
  }

  // Calls visit(key, value).
  template <typename Visit>
  void each_member(const Visit& visit) const {
    expect(node().kind == Kind::kObject, "an object");
    for (JsonView key = inside(); key.index_ < node().position; key = key.after().after()) {
      visit(key.string(), key.after());
    }
  }

  // "tokenizer.json: model.merges[3]"
  std::string location() const;
  // The file is wrong here.
  [[noreturn]] void reject(std::string_view problem) const;
  // The file may be right, but asks for something that we do not implement.
  [[noreturn]] void refuse(std::string_view feature) const;
  // Refuses this string, which names a component or one of its modes.
  [[noreturn]] void refuse() const;

 private:
  using Kind = JsonDocument::Kind;

  const JsonDocument::Node& node() const { return document_->nodes_[index_]; }
  std::string_view scalar() const { return {document_->scalars_.data() + node().position, node().size}; }
  JsonView inside() const { return {document_, index_ + 1}; }
  JsonView after() const { return {document_, node().kind >= Kind::kArray ? node().position : index_ + 1}; }
  void expect(bool holds, const char* what) const;

  const JsonDocument* document_;
  std::uint32_t index_;
};

}  // namespace turnout::inference
