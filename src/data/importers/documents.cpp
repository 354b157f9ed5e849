// Reads our own file of routes, and the other shapes that people give JSON and YAML.
#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/importers.h"
#include "data/syntax/white_space.h"
#include "data/tables/labelled_rows.h"
#include "data/tables/names.h"
#include "data/tables/row.h"

namespace turnout::data {
namespace {

constexpr std::string_view kRouteKeys =
    "name, description, examples, parent, target, min_confidence, metadata or tools";

// Our own file has only the keys that we know. Others' files have more.
enum class Keys { kStrict, kLoose };

bool import_document(const Value& document, FileReading& reading) {
  return import_semantic_router(document, reading) || import_litellm(document, reading) ||
         import_rasa(document, reading) || import_agent_cards(document, reading) ||
         import_tools(document, reading);
}

bool lists_examples(const Value& entry) {
  const Heading heading = heading_of(entry.key);
  return heading.role == Role::kText && heading.is_plural;
}

bool describes_route(const Value& map) {
  return map.is_map() &&
         (map.find("description") != nullptr || std::ranges::any_of(map.items, lists_examples));
}

const Value* find_route_name(const Value& map) {
  for (const std::string_view key : {"name", "label", "intent", "route", "category", "id"}) {
    if (const Value* name = map.find(key)) return name;
  }
  return nullptr;
}

void refuse_repeated_keys(const Value& map, const FileReading& reading) {
  std::set<std::string_view> seen;
  for (const Value& entry : map.items) {
    if (!seen.insert(entry.key).second)
      fail("{}: '{}' is given twice; keep one, or start a new route with '-'", reading.where(entry.line),
           excerpt(entry.key));
  }
}

// `name` is one of the entries, or stands for the key of the whole.
void read_route(const Value& name, const Value& entries, Keys keys, FileReading& reading) {
  const std::optional<std::string> route = parse_route(name, reading.where(name.line));
  if (name.is_null()) fail("{}: the route has no name; give it one", reading.where(name.line));
  refuse_repeated_keys(entries, reading);
  RouteDetails details{route.value_or("")};
  for (const Value& entry : entries.items) {
    const std::string where = reading.where(entry.line);
    if (&entry == &name || take_detail(entry, where, details)) continue;
    if (keys == Keys::kStrict ? entry.key == "examples" : lists_examples(entry)) {
      read_example_list(entry, route, reading);
    } else if (keys == Keys::kStrict) {
      fail("{}: a route has no key '{}'; use {}", where, excerpt(entry.key), kRouteKeys);
    } else if (!entry.is_blank()) {
      reading.note_ignored(entry);
    }
  }
  if (route) {
    reading.declare_route(std::move(details), name.line);
  } else if (details != RouteDetails{}) {
    reading.note(fmt::format("'{}' means no route, so only its examples were read", excerpt(name.text)));
  }
}

void read_route_list(const Value& list, Keys keys, FileReading& reading) {
  for (const Value& item : list.items) {
    const Value* name = !item.is_map()          ? &item
                        : keys == Keys::kStrict ? item.find("name")
                                                : find_route_name(item);
    if (name == nullptr)
      fail(R"({}: the route has no "name" (it has {}); give it one)", reading.where(item.line),
           list_keys(item));
    read_route(*name, item, keys, reading);
  }
}

// Each key is a route, and has its examples, its description or a map of both.
void read_route_map(const Value& map, Keys keys, FileReading& reading) {
  for (const Value& entry : map.items) {
    const std::string label(trim_spaces(entry.key));
    const bool is_none = label == "negatives" || loosely_means_no_route(label);
    const Value name{Value::Kind::kString, is_none ? "oos" : label, entry.line, "name"};
    const std::optional<std::string> route = parse_route(name, reading.where(entry.line));
    const bool has_lines = entry.is_text() && trim(entry.text).starts_with("- ");
    if (entry.is_map()) {
      read_route(name, entry, keys, reading);
    } else if (entry.is_list() || has_lines || is_none) {
      read_example_list(entry, route, reading);
      if (route) reading.add_route({*route}, entry.line);
    } else {
      reading.add_route({*route, std::string(trim(entry.text))}, entry.line);
    }
  }
}

void read_own_file(const Value& document, FileReading& reading) {
  name_format("turnout routes", reading);
  refuse_repeated_keys(document, reading);
  for (const Value& entry : document.items) {
    const std::string where = reading.where(entry.line);
    if (entry.key == "negatives") {
      read_example_list(entry, std::nullopt, reading);
    } else if (entry.key == "routes") {
      if (entry.is_scalar()) fail(R"({}: "routes" is {}; make it a list)", where, describe(entry));
      (entry.is_map() ? read_route_map : read_route_list)(entry, Keys::kStrict, reading);
    } else if (entry.key != "$schema") {
      fail("{}: a file of routes has no key '{}'; use routes or negatives", where, excerpt(entry.key));
    }
  }
}

bool is_row(const Value& item, const ReadOptions& options) {
  if (!has_label_key(item, options)) return false;
  return has_text_key(item, options) ||
         (item.find("name") == nullptr && std::ranges::none_of(item.items, lists_examples));
}

// A file of routes has the same key, but no text and label beside it.
bool is_row_with_routes(const Value& map, const ReadOptions& options) {
  return map.find("routes") != nullptr && has_text_key(map, options) && has_label_key(map, options);
}

bool is_route(const Value& item) {
  return find_route_name(item) != nullptr && (describes_route(item) || item.items.size() == 1);
}

bool holds_rows_or_routes(const Value& list, const ReadOptions& options) {
  return list.is_list() && std::ranges::any_of(list.items, [&](const Value& item) {
           return is_row(item, options) || is_route(item);
         });
}

void read_list(const Value& list, FileReading& reading) {
  const auto is_name = [](const Value& item) { return item.is_scalar() && looks_like_name(trim(item.text)); };
  const Value& first = list.items[0];
  if (is_row(first, reading.options) || (has_text_key(first, reading.options) && !is_route(first))) {
    RowReader rows(reading);
    for (const Value& row : list.items) rows.read(row);
  } else if (std::ranges::any_of(list.items, is_route) || std::ranges::all_of(list.items, is_name)) {
    reading.source.layout = first.is_map() ? "a list of routes" : "a list of names";
    read_route_list(list, Keys::kLoose, reading);
  } else if (first.is_map()) {
    fail<NotData>("{}: no text or label among {}; name them with --text-column and --label-column",
                  reading.where(first.line), list_keys(first));
  } else {
    fail<NotData>(
        R"({}: is a list of neither rows nor names; write each as {{"text": "...", "label": "..."}})",
        reading.source.file);
  }
}

// Reads {"text": [...], "label": [...]}. pandas writes a map by row number in place of each list.
void read_columns(const Value& columns, FileReading& reading) {
  const std::size_t length = columns.items[0].items.size();
  for (const Value& column : columns.items) {
    if (column.items.size() != length)
      fail("{}: '{}' is not as long as '{}'; give each row a value", reading.where(column.line),
           excerpt(column.key), excerpt(columns.items[0].key));
  }
  RowReader rows(reading);
  for (std::size_t i = 0; i < length; ++i) {
    Value row{Value::Kind::kMap, "", columns.items[0].items[i].line};
    for (const Value& column : columns.items) {
      if (column.items[i].key != columns.items[0].items[i].key)
        fail("{}: '{}' has its rows in another order; sort them", reading.where(column.line),
             excerpt(column.key));
      row.items.emplace_back(column.items[i]).key = column.key;
    }
    rows.read(row);
  }
}

// A program's settings are a map too, but of single words, numbers and other maps.
bool is_route_map(const Value& map) {
  std::size_t settings = 0;
  std::size_t routes = 0;
  for (const Value& entry : map.items) {
    if (entry.is_scalar() && (entry.key == "version" || entry.key == "$schema")) return false;
    if (entry.is_map() && !entry.items.empty() && !describes_route(entry)) return false;
    if (!entry.is_blank()) ++(entry.is_scalar() && !looks_like_phrase(entry.text) ? settings : routes);
  }
  return routes > settings;
}

void read_map(const Value& map, FileReading& reading) {
  std::vector<std::string> lists;
  for (const Value& entry : map.items) {
    if (holds_rows_or_routes(entry, reading.options)) lists.push_back(entry.key);
  }
  const Value* routes = map.find("routes");
  if (routes != nullptr || (map.find("negatives") != nullptr && (map.items.size() == 1 || !lists.empty()))) {
    read_own_file(map, reading);
  } else if (lists.size() > 1) {
    fail("{}: has rows under each of {}; put the ones to read in a file of their own", reading.source.file,
         quoted_list(lists));
  } else if (lists.size() == 1) {
    for (const Value& entry : map.items) {
      if (entry.key != lists[0]) reading.note_ignored(entry);
    }
    const Value& list = *map.find(lists[0]);
    refuse_repeated_keys(map, reading);
    if (!import_document(list, reading)) read_list(list, reading);
  } else if (has_text_key(map, reading.options) && has_label_key(map, reading.options)) {
    if (std::ranges::any_of(map.items, &Value::is_scalar)) {
      RowReader(reading).read(map);
    } else {
      read_columns(map, reading);
    }
  } else if (is_route(map) && find_route_name(map)->is_scalar() && map.find("version") == nullptr) {
    read_route(*find_route_name(map), map, Keys::kLoose, reading);
  } else if (is_route_map(map)) {
    reading.source.layout = "a key for each route";
    reading.may_list_children =
        reading.examples.empty() && reading.routes.empty() &&
        std::ranges::all_of(map.items, [](const Value& entry) {
          return entry.is_list() && std::ranges::all_of(entry.items, &Value::is_scalar);
        });
    read_route_map(map, Keys::kLoose, reading);
  } else {
    fail<NotData>(R"({}: has no routes (its keys are {}); list them under "routes")", reading.source.file,
                  list_keys(map));
  }
}

}  // namespace

void read_document(const Value& document, FileReading& reading) {
  reading.may_list_children = false;
  if (document.items.empty()) fail<NotData>("{}: has no examples or routes; add some", reading.source.file);
  if (is_row_with_routes(document, reading.options)) return RowReader(reading).read(document);
  if (import_document(document, reading)) return;
  (document.is_list() ? read_list : read_map)(document, reading);
}

}  // namespace turnout::data
