#include "data/logs/text_place.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/logs/log_names.h"
#include "data/logs/transcripts.h"
#include "data/tables/names.h"

namespace turnout::data {
namespace {

// Our own keys come first, then any conversation, and then texts by their names.
constexpr int kTurnsRank = 1;
constexpr int kNamesRank = 2;

std::optional<int> rank_of(const Value& entry, bool is_nested) {
  if (entry.is_text()) {
    const std::optional<int> rank = text_rank(entry.key);
    if (!rank) return std::nullopt;
    return entry.key == "text" && !is_nested ? 0 : kNamesRank + *rank;
  }
  const bool may_be_turns =
      entry.key == "mapping" ||
      (entry.is_list() && (text_rank(entry.key) || has_log_role(entry.key, LogRole::kTranscript)));
  if (!may_be_turns || !holds_turns(entry)) return std::nullopt;
  return entry.key == "messages" && !is_nested ? 0 : kTurnsRank;
}

void add_places(const Value& map, std::vector<std::string>& keys, std::vector<TextPlace>& places) {
  for (const Value& entry : map.items) {
    keys.push_back(entry.key);
    if (const std::optional<int> rank = rank_of(entry, keys.size() > 1)) {
      places.push_back({keys, *rank});
    } else if (entry.is_map() && has_log_role(entry.key, LogRole::kHolder)) {
      add_places(entry, keys, places);
    }
    keys.pop_back();
  }
}

bool has_request(const Value& row, std::string_view given) {
  return !named_place(row, given).keys.empty() || !text_places(row).empty();
}

bool lists_rows(const Value& list, std::string_view given) {
  if (!list.is_list()) return false;
  if (list.items.empty()) return has_log_role(list.key, LogRole::kRows);
  if (list.items[0].is_text()) return heading_of(list.key).is_plural;
  // Turns that name their conversation are of many.
  const auto names_conversation = [](const Value& entry) {
    return has_log_role(entry.key, LogRole::kConversation);
  };
  if (rank_of(list, false)) return std::ranges::any_of(list.items[0].items, names_conversation);
  return std::ranges::any_of(list.items, [&](const Value& item) {
    return has_request(item, given) || item.find("text") != nullptr;
  });
}

// As in {"text": [...], "time": [...]}. pandas writes a map by row number in place of each list.
bool is_columns(const Value& map, std::string_view given) {
  const auto is_as_long = [&](const Value& column) {
    return !column.items.empty() && column.items.size() == map.items[0].items.size();
  };
  const auto has_texts = [&](const Value& column) {
    const Value& first = column.items[0];
    return (text_rank(column.key) || column.key == given) && first.is_text() &&
           (column.is_map() ? parse_number(first.key).has_value() : map.items.size() > 1);
  };
  return std::ranges::all_of(map.items, is_as_long) && std::ranges::any_of(map.items, has_texts);
}

std::vector<Value> rows_of_columns(Value& map) {
  std::vector<Value> rows(map.items[0].items.size(), Value{Value::Kind::kMap});
  for (Value& column : map.items) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i].line = column.items[i].line;
      rows[i].items.emplace_back(std::move(column.items[i])).key = column.key;
    }
  }
  return rows;
}

}  // namespace

std::string TextPlace::name() const {
  std::string dotted;
  for (const std::string& key : keys) dotted += (dotted.empty() ? "" : ".") + key;
  return dotted;
}

void unpack_bodies(Value& row, std::string_view given) {
  for (Value& entry : row.items) {
    const bool may_be_json = entry.is_text() && (entry.text.starts_with('{') || entry.text.starts_with('['));
    // Our own "text" is how to route a text that looks like JSON.
    if ((!may_be_json && !entry.is_map()) || entry.key == "text") continue;
    const bool is_named = !given.empty() && given.find(entry.key) != std::string_view::npos;
    if (!is_named && !has_log_role(entry.key, LogRole::kHolder) && !text_rank(entry.key) &&
        !has_log_role(entry.key, LogRole::kTranscript))
      continue;
    if (entry.is_map()) {
      unpack_bodies(entry, given);
      continue;
    }
    try {
      Value body = parse_json_value(entry.text, "");
      const bool is_entered = is_named && given.find(entry.key + '.') != std::string_view::npos;
      if (!is_entered && !holds_turns(body) && text_places(body).empty()) continue;
      body.key = std::move(entry.key);
      entry = std::move(body);
    } catch (const Error&) {
      continue;  // it only starts like JSON
    }
  }
}

std::vector<TextPlace> text_places(const Value& row) {
  std::vector<TextPlace> places;
  std::vector<std::string> keys;
  if (row.is_map()) add_places(row, keys, places);
  return places;
}

TextPlace named_place(const Value& row, std::string_view given) {
  if (given.empty() || !row.is_map()) return {};
  std::vector<std::string> keys;
  keys.reserve(row.items.size());
  for (const Value& entry : row.items) keys.push_back(entry.key);
  if (const std::vector<std::size_t> found = find_name(keys, given); !found.empty())
    return {{keys[found[0]]}};
  const std::size_t dot = given.find('.');
  const Value* holder = dot == std::string_view::npos ? nullptr : row.find(given.substr(0, dot));
  TextPlace place = holder == nullptr ? TextPlace() : named_place(*holder, given.substr(dot + 1));
  if (!place.keys.empty()) place.keys.insert(place.keys.begin(), holder->key);
  return place;
}

bool take_rows(Value& document, std::string_view given, std::string_view where, std::vector<Value>& rows) {
  if (!document.is_map() || is_columns(document, given)) {
    rows = document.is_map() ? rows_of_columns(document) : std::move(document.items);
    return document.is_map() || document.is_list();
  }
  if (const TextPlace named = named_place(document, given); !named.keys.empty()) {
    const Value& entry = *document.find(named.keys[0]);
    if (!entry.is_list() || holds_turns(entry)) return false;
  }
  // A row may have lists of its own, such as the passages that were found for a question.
  const bool has_own_text = std::ranges::any_of(text_places(document), [&](const TextPlace& place) {
    return place.name() != "message" && !lists_rows(*document.find(place.keys[0]), given);
  });
  if (has_own_text) return false;
  const bool has_message = document.get("message") != nullptr;
  std::vector<std::string> lists;
  Value* list = nullptr;
  for (Value& entry : document.items) {
    if (has_message && (entry.items.empty() || !has_log_role(entry.key, LogRole::kRows))) continue;
    const bool is_named = entry.is_list() && !given.empty() && entry.key == given;
    if (!is_named && !lists_rows(entry, given)) continue;
    lists.push_back(entry.key);
    list = &entry;
  }
  if (lists.size() > 1)
    fail("{}: has rows under each of {}; put the ones to read in a file of their own", where,
         quoted_list(lists));
  if (list == nullptr) return false;
  rows = std::move(list->items);
  return true;
}

}  // namespace turnout::data
