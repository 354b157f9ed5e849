#include <algorithm>
#include <iterator>
#include <utility>

#include "base/escapes.h"
#include "base/fail.h"
#include "base/json.h"
#include "data/syntax/value.h"

namespace turnout::data {
namespace {

// Shows how far the parser has read, which its events do not say.
struct Cursor : std::iterator_traits<const char*> {
  using iterator_category = std::input_iterator_tag;

  const char* at;
  const char** reached;

  const char& operator*() const { return *at; }
  Cursor& operator++() {
    *reached = at++;
    return *this;
  }
  bool operator==(const Cursor& other) const { return at == other.at; }
};

class JsonEvents {
 public:
  JsonEvents(std::string_view text, std::string_view where)
      : builder(where), reached(std::to_address(text.begin())), counted_(reached) {}

  bool null() { return add(Value::Kind::kNull, ""); }
  bool boolean(bool value) { return add(Value::Kind::kBoolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return add(Value::Kind::kNumber, std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return add(Value::Kind::kNumber, std::to_string(value)); }
  bool number_float(double value, const std::string& /*written*/) {
    return add(Value::Kind::kNumber, dump_json(Json(value)));
  }
  bool string(const std::string& value) { return add(Value::Kind::kString, value); }
  bool key(const std::string& name) {
    builder.set_key(name, line());
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(Value::Kind::kMap); }
  bool start_array(std::size_t /*size*/) { return open(Value::Kind::kList); }
  bool end_object() { return end_array(); }
  bool end_array() {
    builder.close();
    return true;
  }
  static bool binary(const Json::binary_t& /*bytes*/) { return false; }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                          const Json::exception& /*error*/) {
    return false;
  }

  ValueBuilder builder;
  const char* reached;

 private:
  std::size_t line() {
    line_ += std::count(std::exchange(counted_, reached), reached, '\n');
    return line_;
  }
  bool add(Value::Kind kind, std::string text) {
    builder.add({kind, std::move(text), line()});
    return true;
  }
  bool open(Value::Kind kind) {
    builder.open(kind, line());
    return true;
  }

  const char* counted_;
  std::size_t line_ = 1;
};

}  // namespace

Value parse_json_value(std::string_view text, std::string_view where) {
  std::string mended;
  text = without_lone_surrogates(text, mended);
  JsonEvents events(text, where);
  const Cursor begin{{}, events.reached, &events.reached};
  const Cursor end{{}, events.reached + text.size(), &events.reached};
  if (text.find('\0') == std::string_view::npos && Json::sax_parse(begin, end, &events))
    return std::move(events.builder.roots.front());
  parse_json(text, where);  // for its account of the fault
  fail("{}: invalid JSON", where);
}

}  // namespace turnout::data
