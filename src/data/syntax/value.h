// The one tree that JSON and YAML become, so that a format is written once and can name lines.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::data {

struct Value {
  // kPlain is a YAML scalar without quotes. Its use decides its type, so a route may be called `no` or `007`.
  enum class Kind { kNull, kBoolean, kNumber, kString, kPlain, kList, kMap };

  Kind kind = Kind::kNull;
  std::string text{};          // of a scalar
  std::size_t line = 0;        // from 1
  std::string key{};           // in the map that holds it
  std::vector<Value> items{};  // of a list or a map, in the file's order; keys may repeat

  bool is_null() const { return kind == Kind::kNull; }
  bool is_text() const { return kind == Kind::kString || kind == Kind::kPlain; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_map() const { return kind == Kind::kMap; }
  bool is_scalar() const { return !is_null() && !is_list() && !is_map(); }
  // Whether it is null, white space, or an empty list or map: the ways in which a table's export leaves a
  // cell empty.
  bool is_blank() const;

  // A map's last entry of that name. get() passes over null, and filled() over whatever is blank.
  const Value* find(std::string_view name) const;
  const Value* get(std::string_view name) const;
  const Value* filled(std::string_view name) const;
  // The trimmed text of a scalar entry, or an empty one.
  std::string text_of(std::string_view name) const;
  // The items of an entry that is a list or a map, or none.
  const std::vector<Value>& items_of(std::string_view name) const;
};

// Puts a tree together from a parser's events, within the limits on depth and size.
class ValueBuilder {
 public:
  explicit ValueBuilder(std::string_view where) : where_(where) {}

  void set_key(std::string key, std::size_t line);
  bool wants_key() const { return !open_.empty() && open_.back().is_map() && !key_; }
  std::size_t depth() const { return open_.size(); }

  void add(Value value);
  void open(Value::Kind kind, std::size_t line);
  Value& close();  // valid until the next call

  std::vector<Value> roots;

 private:
  void count_and_name(Value& value);
  Value& place(Value value);

  std::string_view where_;
  std::vector<Value> open_;
  std::optional<std::string> key_;
  std::size_t key_line_ = 0;
  std::size_t values_ = 0;
};

// These throw an Error that starts with `where`.
Value parse_json_value(std::string_view text, std::string_view where);
std::vector<Value> parse_yaml_documents(std::string_view text, std::string_view where);

// Gives a whole tree one line number, for JSON that lay within one line of a file.
void set_line(Value& value, std::size_t line);

// Writes JSON on one line, with invalid UTF-8 replaced by U+FFFD.
std::string json_text(const Value& value);

// The whole of `text` as a finite number.
std::optional<double> parse_number(std::string_view text);

// A scalar's text, with 3.0 as "3": pandas writes it so in a column that has a null.
std::string scalar_text(const Value& value);

// These two describe a value, and list the keys of a map, for messages.
std::string describe(const Value& value);
std::string list_keys(const Value& map);

}  // namespace turnout::data
