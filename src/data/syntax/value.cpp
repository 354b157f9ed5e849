#include "data/syntax/value.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_string.h"
#include "base/number.h"
#include "base/utf8.h"
#include "data/syntax/limits.h"

namespace turnout::data {
namespace {

constexpr double kMaxExactInteger = 0x1p53;

}  // namespace

bool Value::is_blank() const {
  return trim(text).empty() && items.empty();
}

const Value* Value::find(std::string_view name) const {
  if (!is_map()) return nullptr;
  const auto found = std::ranges::find(items.rbegin(), items.rend(), name, &Value::key);
  return found == items.rend() ? nullptr : &*found;
}

const Value* Value::get(std::string_view name) const {
  const Value* value = find(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

const Value* Value::filled(std::string_view name) const {
  const Value* value = find(name);
  return value == nullptr || value->is_blank() ? nullptr : value;
}

std::string Value::text_of(std::string_view name) const {
  const Value* value = find(name);
  return value == nullptr ? "" : std::string(trim(value->text));
}

const std::vector<Value>& Value::items_of(std::string_view name) const {
  static const std::vector<Value> none;
  const Value* value = find(name);
  return value == nullptr ? none : value->items;
}

void ValueBuilder::set_key(std::string key, std::size_t line) {
  key_ = std::move(key);
  key_line_ = line;
}

void ValueBuilder::count_and_name(Value& value) {
  if (++values_ > kMaxValues) fail("{}: has over {} values, the limit; split it", where_, kMaxValues);
  value.key = key_ ? std::move(*key_) : "";
  if (key_) value.line = key_line_;
  key_.reset();
}

Value& ValueBuilder::place(Value value) {
  return (open_.empty() ? roots : open_.back().items).emplace_back(std::move(value));
}

void ValueBuilder::add(Value value) {
  count_and_name(value);
  place(std::move(value));
}

void ValueBuilder::open(Value::Kind kind, std::size_t line) {
  if (open_.size() == kMaxDepth) fail("{}: is nested more than {} deep; flatten it", where_, kMaxDepth);
  count_and_name(open_.emplace_back(Value{kind, "", line}));
}

Value& ValueBuilder::close() {
  Value value = std::move(open_.back());
  open_.pop_back();
  return place(std::move(value));
}

void set_line(Value& value, std::size_t line) {
  value.line = line;
  for (Value& item : value.items) set_line(item, line);
}

std::string json_text(const Value& value) {
  if (value.is_null()) return "null";
  if (value.is_scalar()) {
    const bool is_literal = value.text == "true" || value.text == "false" ||
                            (parse_number(value.text) && Json::accept(value.text));
    return value.kind != Value::Kind::kString && is_literal ? value.text : json_string(value.text);
  }
  std::string text = value.is_map() ? "{" : "[";
  for (const Value& item : value.items) {
    if (text.size() > 1) text += ',';
    if (value.is_map()) text += json_string(item.key) + ':';
    text += json_text(item);
  }
  return text + (value.is_map() ? '}' : ']');
}

std::optional<double> parse_number(std::string_view text) {
  const std::optional<double> number = to_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string scalar_text(const Value& value) {
  const std::optional<double> number =
      value.kind == Value::Kind::kNumber ? parse_number(value.text) : std::nullopt;
  const bool is_whole = number && *number == std::trunc(*number) && std::abs(*number) < kMaxExactInteger;
  return is_whole ? std::to_string(static_cast<std::int64_t>(*number)) : value.text;
}

std::string describe(const Value& value) {
  if (value.is_list() || value.is_map()) return value.is_list() ? "a list" : "an object";
  return excerpt(json_text(value), 40);
}

std::string list_keys(const Value& map) {
  constexpr std::size_t kListedBytes = 80;
  std::set<std::string_view> keys;
  for (const Value& entry : map.items) keys.insert(entry.key);
  std::string list;
  for (const std::string_view key : keys) list += fmt::format("{}\"{}\"", list.empty() ? "" : ", ", key);
  return list.empty() ? "no fields" : excerpt(list, kListedBytes);
}

}  // namespace turnout::data
