#include "data/importers/importers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/tables/labelled_rows.h"
#include "data/tables/names.h"

namespace turnout::data {

bool has_key(const Value& map, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return map.find(key) != nullptr; });
}

bool any_has_key(std::span<const Value> maps, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(maps, [&](const Value& map) { return has_key(map, keys); });
}

std::string required_text(const Value& map, std::string_view key, const FileReading& reading) {
  std::string text = map.text_of(key);
  if (text.empty())
    fail(R"({}: "{}" is missing or empty (the entry has {}); fill it in)", reading.where(map.line), key,
         list_keys(map));
  return text;
}

std::optional<std::string> route_named(const std::string& name) {
  return loosely_means_no_route(name) ? std::nullopt : std::optional(name);
}

void name_format(std::string_view kind, FileReading& reading) {
  std::string& format = reading.source.format;
  if (format.find('(') == std::string::npos) format = fmt::format("{} ({})", kind, format);
}

void read_example_list(const Value& list, const std::optional<std::string>& route, FileReading& reading) {
  if (list.is_map())
    fail("{}: '{}' is an object; make it a list", reading.where(list.line), excerpt(list.key));
  for (const std::string_view line : listed_lines(list.text))
    reading.add_example({std::string(line), route}, list.line);
  for (const Value& item : list.items) {
    const std::string where = reading.where(item.line);
    if (item.is_blank()) {
      reading.note("skipped an empty example", item.line);
    } else if (item.is_scalar()) {
      reading.add_example({item.text, route}, item.line);
    } else if (item.find("text") == nullptr && item.find("messages") == nullptr) {
      fail(
          R"({}: the example is {} with no "text" or "messages"; if it is a text with a colon or brackets, put it in quotes)",
          where, describe(item));
    } else if (item.find("label") != nullptr || item.find("min_confidence") != nullptr) {
      fail(R"({}: an example in a list cannot have its own "label" or "min_confidence"; remove it)", where);
    } else {
      Example example = parse_example(item, where);
      example.route = route;
      reading.add_example(std::move(example), item.line);
    }
  }
}

}  // namespace turnout::data
