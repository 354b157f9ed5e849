#include "data/tables/labelled_rows.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/tables/names.h"
#include "data/tables/outcome_rows.h"
#include "data/tables/request_routes.h"
#include "data/tables/row.h"

namespace turnout::data {
namespace {

// Gives an empty text for a tool with no name. An object may be wrapped in "function", as in OpenAI's API.
std::string describe_named_tool(const Value& tool) {
  if (tool.is_text()) return std::string(trim(tool.text));
  const Value& function = bare_tool(tool);
  const auto text = [&](std::string_view key) {
    return function.get(key) != nullptr && function.get(key)->is_text() ? function.text_of(key) : "";
  };
  const std::string name = text("name");
  const std::string description = text("description");
  return name.empty() || description.empty() ? name : fmt::format("{}: {}", name, description);
}

std::vector<std::string> find_keys_for(const Value& map, Role role, std::string_view given) {
  if (!map.is_map()) return {};
  std::vector<std::string> keys;
  keys.reserve(map.items.size());
  // A request's own routes are not its label.
  for (const Value& entry : map.items)
    keys.push_back(entry.key == "routes" && !entry.is_scalar() ? "" : entry.key);
  std::vector<std::size_t> indices = find_name(keys, given);
  if (indices.empty()) {
    const std::string own = role == Role::kText ? "text" : "label";
    if (map.find(own) != nullptr || (role == Role::kText && map.find("messages") != nullptr)) return {own};
    indices = find_role(keys, role);
    // A list of texts makes the map a route.
    std::erase_if(indices,
                  [&](std::size_t i) { return role == Role::kText && heading_of(keys[i]).is_plural; });
  }
  std::vector<std::string> found;
  found.reserve(indices.size());
  for (const std::size_t index : indices) found.push_back(keys[index]);
  return found;
}

std::string choose_key(const Value& row, Role role, std::string_view given, std::string_view where) {
  const std::vector<std::string> keys = find_keys_for(row, role, given);
  const std::string_view thing = role == Role::kText ? "text" : "label";
  if (keys.size() > 1)
    fail("{}: {} could each be the {}; choose one with --{}-column", where, quoted_list(keys), thing, thing);
  return keys.empty() ? "" : keys[0];
}

// Null is a label, which means no route.
bool awaits_label(const Value& row, std::string_view label_key) {
  const Value* label = row.find(label_key);
  return (label == nullptr || (label->is_text() && label->is_blank())) &&
         std::ranges::any_of(row.items, marks_file_to_label, &Value::key);
}

bool has_any(const Value& row, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return row.filled(key) != nullptr; });
}

}  // namespace

Example parse_example(const Value& row, std::string_view where, std::string_view text_key,
                      std::string_view label_key) {
  // Other fields are ignored, but this one guards a route, and must not be dropped in silence.
  if (row.filled("min_confidence") != nullptr) {
    fail(R"({}: an example cannot have "min_confidence"; give it a row with the "label" and no text)", where);
  }
  Example example{parse_request(row, where, text_key), {}};
  std::map<std::string_view, const Value*> others;
  for (const Value& entry : row.items) {
    if (entry.key != text_key && entry.key != label_key && entry.key != "current_route")
      others[entry.key] = &entry;
  }
  for (const auto& [name, value] : others) add_field(name, scalar_text(*value), example);
  return example;
}

std::vector<std::string> parse_tools(const Value& tools, std::string_view where) {
  std::vector<std::string> taken;
  for (const Value& tool : tools.is_list() ? std::span(tools.items) : std::span(&tools, 1)) {
    if (taken.emplace_back(describe_named_tool(tool)).empty()) {
      fail(R"({}: tool {} has no name; write a string, or {{"name": "...", "description": "..."}})", where,
           taken.size());
    }
  }
  return taken;
}

bool take_detail(const Value& entry, std::string_view where, RouteDetails& details) {
  const auto is_filled_as = [&](bool fits, std::string_view kind) {
    if (entry.is_blank()) return false;
    if (!fits) fail(R"({}: "{}" is {}; make it {})", where, entry.key, describe(entry), kind);
    return true;
  };
  if (entry.key == "description") {
    if (is_filled_as(entry.is_text(), "a string")) details.description = entry.text;
  } else if (entry.key == "parent" || entry.key == "target") {
    if (is_filled_as(entry.is_scalar(), "a string"))
      (entry.key == "parent" ? details.parent : details.target) = trim(scalar_text(entry));
  } else if (entry.key == "min_confidence") {
    const double confidence = entry.kind == Value::Kind::kString ? -1 : parse_number(entry.text).value_or(-1);
    if (is_filled_as(confidence >= 0 && confidence <= 1, "a number from 0 to 1, such as 0.95"))
      details.min_confidence = confidence;
  } else if (entry.key == "tools") {
    if (!entry.is_blank()) details.tools = parse_tools(entry, where);
  } else if (entry.key == "metadata") {
    if (is_filled_as(entry.is_map(), "an object")) details.metadata = json_text(entry);
  } else {
    return false;
  }
  return true;
}

bool has_text_key(const Value& map, const ReadOptions& options) {
  return !find_keys_for(map, Role::kText, options.text_column).empty();
}

bool has_label_key(const Value& map, const ReadOptions& options) {
  return !find_keys_for(map, Role::kLabel, options.label_column).empty() || holds_outcomes(map, options);
}

void RowReader::find_keys(const Value& row, std::string_view where) {
  const ReadOptions& options = reading_.options;
  if (label_key_.empty()) {
    label_key_ = choose_key(row, Role::kLabel, options.label_column, where);
    if (label_key_.empty()) {
      fail(R"({}: no "label" (the row has {}); add one, or name its key with --label-column)", where,
           list_keys(row));
    }
    if (label_key_ == "route" && options.label_column.empty() && row.find("verdict") != nullptr &&
        row.find("candidates") != nullptr) {
      fail(
          "{}: is a router's decision, and no true label; give the file to `diff` or `eval --baseline`, or "
          "export with rows=labelled",
          where);
    }
    if (folded(label_key_) == folded(options.label_column)) reading_.used.label_column = options.label_column;
  }
  // In JSON Lines, such a row describes its route even if it has a "prompt" or the like.
  if (reading_.is_json_lines && label_key_ == "label" && options.text_column.empty() && describes_route(row))
    return;
  text_key_ = choose_key(row, Role::kText, options.text_column, where);
  if (text_key_.empty()) return;
  if (folded(text_key_) == folded(options.text_column)) reading_.used.text_column = options.text_column;
  if (text_key_ != "text" || label_key_ != "label") {
    reading_.source.layout =
        fmt::format("text in '{}', label in '{}'", excerpt(text_key_), excerpt(label_key_));
  }
}

std::optional<std::string> RowReader::route_of(const Value& row, std::string_view where) {
  const Value* label = row.find(label_key_);
  if (label == nullptr) {
    fail(R"({}: no "{}" (the row has {}); name its route, or write null for none)", where,
         excerpt(label_key_), list_keys(row));
  }
  std::optional<std::string> route = parse_route(*label, where);
  // Routers that were trained on such rows have each spelling as a route, and must come out the same.
  if (route && reading_.is_json_lines && label_key_ == "label" && text_key() == "text")
    reading_.exact.insert(*route);
  return route;
}

bool RowReader::describes_route(const Value& row) const {
  if (has_any(row, {text_key(), "messages"})) return false;
  if (has_any(row, {"description", "min_confidence", "tools"})) return true;
  const bool has_request = row.get(text_key()) != nullptr || row.get("messages") != nullptr;
  if (has_request || (text_key_.empty() && has_text_key(row, reading_.options))) return false;
  return has_any(row, {"parent", "target", "metadata"}) ||
         (row.items.size() == 1 && has_any(row, {label_key_}));
}

void RowReader::read_details(const Value& row, std::string_view where) {
  const std::optional<std::string> route = route_of(row, where);
  if (!route) {
    fail(R"({}: only a route can be described, and this "label" means none; name one, or add a "text")",
         where);
  }
  RouteDetails details{*route};
  for (const Value& entry : row.items) {
    if (entry.key == label_key_ || entry.is_blank()) continue;
    // A row may use these words for things of its own.
    const bool is_foreign = entry.key == "metadata"
                                ? !entry.is_map()
                                : (entry.key == "parent" || entry.key == "target") && !entry.is_scalar();
    if (is_foreign || !take_detail(entry, where, details))
      reading_.note(fmt::format("ignored '{}' on a row that describes a route", excerpt(entry.key)),
                    row.line);
  }
  if (row.items.size() == 1) reading_.note("a row has a label and no text", row.line);
  reading_.add_route(std::move(details), row.line);
}

void RowReader::read_outcomes(const Value& row, std::string_view where) {
  const std::string& given = reading_.options.text_column;
  if (text_key_.empty()) text_key_ = choose_key(row, Role::kText, given, where);
  if (folded(text_key_) == folded(given)) reading_.used.text_column = given;
  if (row.find("label") != nullptr)
    fail("{}: has a label, and the rows before it have outcomes; put it in a file of its own", where);
  Example example{{}, {}, {}, 0, {}, parse_outcomes(row, where)};
  if (example.outcomes.empty()) {
    const std::string advice =
        has_score_key(row) ? "give each a score, a pass or a thumb" : outcome_columns_advice();
    return reading_.note("skipped a row that has no score; " + advice, row.line);
  }
  const bool names_a_text = row.find(text_key()) != nullptr || row.find("messages") != nullptr;
  if (names_a_text && !has_any(row, {text_key(), "messages"}))
    return reading_.note("skipped a row that has no text", row.line);
  example.request =
      parse_request(row, where, row.filled("messages") != nullptr && given.empty() ? "text" : text_key());
  reading_.add_example(std::move(example), row.line);
}

void RowReader::read(const Value& row) {
  const std::string where = reading_.where(row.line);
  if (!row.is_map())
    fail(R"({}: {} is not a row; write {{"text": "...", "label": "..."}})", where, describe(row));
  if (label_key_.empty() && !has_outcomes_) has_outcomes_ = holds_outcomes(row, reading_.options);
  if (has_outcomes_) return read_outcomes(row, where);
  if (text_key_.empty()) find_keys(row, where);
  if (awaits_label(row, label_key_)) return reading_.note_unlabelled(row.line);
  if (describes_route(row)) {
    read_details(row, where);
    return;
  }
  if (row.find(text_key()) == nullptr && !has_any(row, {"messages"})) {
    if (row.find("description") != nullptr || row.find("min_confidence") != nullptr) {
      fail(
          R"({}: no "text", and "description" and "min_confidence" are empty; fill one in, or remove the row)",
          where);
    }
    if (text_key_.empty()) {
      fail(R"({}: no "text" or "messages" (the row has {}); name its key with --text-column)", where,
           list_keys(row));
    }
  }
  Example example = parse_example(row, where, text_key(), label_key_);
  example.route = route_of(row, where);
  reading_.add_example(std::move(example), row.line);
}

std::variant<Example, RouteDetails> parse_labelled_row(std::string_view line, std::string_view where) {
  Value row = parse_row(line, where);
  set_line(row, 0);  // `where` has the line
  FileReading reading(std::string(where), {});
  if (holds_outcomes(row, {})) fail(R"({}: has outcomes and no "label"; name its route)", where);
  RowReader(reading).read(row);
  if (reading.has_unlabelled) fail(R"({}: "label" is empty; name its route, or write null for none)", where);
  if (reading.examples.empty()) return std::move(reading.routes[0].details);
  return std::move(reading.examples[0]);
}

}  // namespace turnout::data
