#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/csv.h"
#include "data/syntax/value.h"
#include "data/tables/names.h"
#include "data/tables/row.h"
#include "data/tables/table_layout.h"
#include "turnout/examples.h"

namespace turnout {

using namespace data;

namespace {

Value text_value(std::string key, std::string text) {
  return {Value::Kind::kString, std::move(text), 0, std::move(key)};
}

// The entries of an example's map, but for its label.
std::vector<Value> entries_of(const Example& example) {
  std::vector<Value> entries;
  const std::vector<Message>& messages = example.request.messages;
  // Beside a field such as "description", a blank text would make the row a route's.
  if (messages.size() == 1 && messages[0].role == "user" && !trim(messages[0].content).empty()) {
    entries.push_back(text_value("text", messages[0].content));
  } else {
    entries.push_back(messages_value(messages));
  }
  if (example.request.current_route)
    entries.push_back(text_value("current_route", *example.request.current_route));
  if (example.request.routes) {
    Value& list = entries.emplace_back(Value{.kind = Value::Kind::kList, .key = "routes"});
    for (const auto& [name, description] : *example.request.routes) {
      list.items.push_back({.kind = Value::Kind::kMap,
                            .items = {text_value("name", name), text_value("description", description)}});
    }
  }
  return entries;
}

std::vector<Value> entries_and_fields_of(const Example& example) {
  std::vector<Value> entries = entries_of(example);
  for (const auto& [name, value] : example.fields) {
    if (name == "text" || name == "label" || name == "messages" || name == "current_route" ||
        name == "routes" || name == "min_confidence")
      fail("an example has a field '{}', which would be read as more than a field; rename it, or write CSV",
           name);
    entries.push_back(text_value(name, value));
  }
  return entries;
}

// The entries of a route's map, but for its name.
std::vector<Value> entries_of(const RouteDetails& route) {
  std::vector<Value> entries;
  if (!route.description.empty()) entries.push_back(text_value("description", route.description));
  if (!route.parent.empty()) entries.push_back(text_value("parent", route.parent));
  if (!route.target.empty()) entries.push_back(text_value("target", route.target));
  if (route.min_confidence)
    entries.push_back({Value::Kind::kNumber, fmt::format("{}", *route.min_confidence), 0, "min_confidence"});
  if (!route.tools.empty()) {
    Value& list = entries.emplace_back(Value{.kind = Value::Kind::kList, .key = "tools"});
    for (const std::string& tool : route.tools) list.items.push_back(text_value("", tool));
  }
  if (!route.metadata.empty()) {
    const std::string where = fmt::format("the metadata of '{}'", excerpt(route.name));
    entries.emplace_back(parse_json_value(route.metadata, where)).key = "metadata";
  }
  return entries;
}

std::set<std::string> route_names(const Dataset& dataset) {
  std::set<std::string> names;
  for (const RouteDetails& route : dataset.routes) names.insert(route.name);
  for (const Example& example : dataset.examples) {
    if (!example.outcomes.empty())
      fail("an example has outcomes, and only labels can be written; leave it out");
    if (example.route) names.insert(*example.route);
  }
  for (const std::string& name : names) {
    if (name.empty() || trim(name) != name || means_no_route(name))
      fail(
          "no file can name the route '{}', which is blank, has spaces around it or means no route; rename "
          "it",
          excerpt(name));
  }
  return names;
}

std::string to_json_lines(const Dataset& dataset) {
  std::string text;
  const auto write = [&](Value label, std::vector<Value> entries, std::size_t label_place) {
    label.key = "label";
    entries.insert(entries.begin() + static_cast<std::ptrdiff_t>(label_place), std::move(label));
    text += json_text({.kind = Value::Kind::kMap, .items = std::move(entries)}) + '\n';
  };
  for (const RouteDetails& route : dataset.routes) write(text_value("", route.name), entries_of(route), 0);
  for (const Example& example : dataset.examples)
    write(example.route ? text_value("", *example.route) : Value{}, entries_and_fields_of(example), 1);
  return text;
}

// JSON is YAML, once the characters that YAML forbids or takes for line breaks are escaped.
std::string yaml_flow(const Value& value) {
  static const std::map<std::string, std::string> escapes = [] {
    std::map<std::string, std::string> all = {{"\x7F", "\\x7f"},           {"\u2028", "\\u2028"},
                                              {"\u2029", "\\u2029"},       {"\uFEFF", "\\ufeff"},
                                              {"\xEF\xBF\xBE", "\\ufffe"}, {"\xEF\xBF\xBF", "\\uffff"}};
    for (int code = 0x80; code < 0xA0; ++code)
      all[{'\xC2', static_cast<char>(code)}] = fmt::format("\\x{:x}", code);
    return all;
  }();
  if (value.is_list() || value.is_map()) {
    std::string items;
    for (const Value& item : value.items) {
      if (!items.empty()) items += ", ";
      if (value.is_map()) items += yaml_flow(text_value("", item.key)) + ": ";
      items += yaml_flow(item);
    }
    return value.is_map() ? '{' + items + '}' : '[' + items + ']';
  }
  std::string text;
  for (const char c : json_text(value)) {
    text += c;
    for (std::size_t bytes = 1;
         static_cast<unsigned char>(c) >= 0x7F && bytes <= std::min<std::size_t>(3, text.size()); ++bytes) {
      const auto escape = escapes.find(text.substr(text.size() - bytes));
      if (escape != escapes.end()) text.replace(text.size() - bytes, bytes, escape->second);
    }
  }
  return text;
}

// Leaves out the quotes where no version of YAML could read the text as anything else.
std::string yaml_text(const Value& value) {
  constexpr std::array<std::string_view, 9> kWords = {"null", "true", "false", "yes", "no",
                                                      "on",   "off",  "y",     "n"};
  const std::string& text = value.text;
  const auto is_safe = [](char c) {
    return is_ascii_letter(c) || std::string_view("0123456789 _-.,'?!/()").find(c) != std::string_view::npos;
  };
  const bool is_plain = value.is_text() && !text.empty() && is_ascii_letter(text[0]) &&
                        !text.ends_with(' ') && std::ranges::all_of(text, is_safe) &&
                        std::ranges::find(kWords, ascii_lowercase(text)) == kWords.end();
  return is_plain ? text : yaml_flow(value);
}

// One item of a list, whose dash is at `indent`.
std::string yaml_item(std::span<const Value> entries, std::string_view indent) {
  std::string text;
  for (const Value& entry : entries) {
    text += fmt::format("{}{} {}:", indent, text.empty() ? '-' : ' ', yaml_text(text_value("", entry.key)));
    if (!entry.is_list() || entry.items.empty()) {
      text += ' ' + yaml_text(entry);
    } else {
      for (const Value& item : entry.items) text += fmt::format("\n{}    - {}", indent, yaml_text(item));
    }
    text += '\n';
  }
  return text;
}

std::string yaml_example(const Example& example, std::string_view indent) {
  const std::vector<Value> entries = entries_and_fields_of(example);
  const bool is_bare = entries.size() == 1 && entries[0].is_text();
  return is_bare ? fmt::format("{}- {}\n", indent, yaml_text(entries[0])) : yaml_item(entries, indent);
}

std::string to_yaml(const Dataset& dataset, const std::set<std::string>& names) {
  std::map<std::string, std::vector<Value>> details;
  for (const RouteDetails& route : dataset.routes) details[route.name] = entries_of(route);
  std::map<std::string, std::string> examples;
  std::string negatives;
  for (const Example& example : dataset.examples)
    (example.route ? examples[*example.route] : negatives) +=
        yaml_example(example, example.route ? "      " : "  ");
  std::string text = names.empty() ? "routes: []\n" : "routes:\n";
  for (const std::string& name : names) {
    std::vector<Value>& entries = details[name];
    entries.insert(entries.begin(), text_value("name", name));
    text += yaml_item(entries, "  ");
    if (examples.contains(name)) text += "    examples:\n" + examples[name];
  }
  return negatives.empty() ? text : text + "negatives:\n" + negatives;
}

class CsvWriter {
 public:
  explicit CsvWriter(const std::set<std::string>& names) {
    for (const std::string& name : names) ++spellings_[folded(name)];
  }

  void add(const std::optional<std::string>& route, const std::vector<Value>& entries) {
    rows_.emplace_back();
    put("label", route ? label_cell(*route) : "out_of_scope");
    for (const Value& entry : entries) {
      if (entry.key == "current_route") {
        put(entry.key, label_cell(entry.text));
      } else {
        put(entry.key, entry.is_text() ? cell(entry.text) : csv_cell(json_text(entry)));
      }
    }
  }

  void add_field(const std::string& name, const std::string& value) {
    const bool is_taken =
        name.empty() || name.starts_with(kFieldPrefix) || heading_of(name).role != Role::kOther;
    put(is_taken ? std::string(kFieldPrefix) + name : name, cell(value));
  }

  // Without the byte order mark, Excel reads the file in the system's code page.
  std::string text() const {
    std::string text = "\uFEFF";
    for (const std::string& name : columns_) {
      const bool is_word = std::ranges::all_of(name, [](char c) { return is_ascii_letter(c) || c == '_'; });
      text += (&name == columns_.data() ? "" : ",") + (is_word ? name : cell(name));
    }
    for (const std::vector<std::string>& row : rows_) {
      text += "\r\n";
      for (std::size_t column = 0; column < columns_.size(); ++column)
        text.append(column == 0 ? "" : ",").append(column < row.size() ? row[column] : "");
    }
    return text + "\r\n";
  }

 private:
  static std::string cell(const std::string& text) {
    return csv_cell(needs_exact_form(text) ? exact_form(text) : text);
  }

  // The reader would merge or pass over some labels, were they written as they are.
  std::string label_cell(const std::string& name) {
    const bool is_at_risk = spellings_[folded(name)] > 1 || loosely_means_no_route(name) ||
                            !looks_like_name(name) || name == "label";
    return is_at_risk ? csv_cell(exact_form(name)) : cell(name);
  }

  void put(const std::string& name, std::string written) {
    const std::size_t column = std::ranges::find(columns_, name) - columns_.begin();
    if (column == columns_.size()) columns_.push_back(name);
    rows_.back().resize(std::max(rows_.back().size(), column + 1));
    rows_.back()[column] = std::move(written);
  }

  std::map<std::string, int> spellings_;
  std::vector<std::string> columns_ = {"text", "label"};
  std::vector<std::vector<std::string>> rows_;
};

std::string to_csv(const Dataset& dataset, const std::set<std::string>& names) {
  CsvWriter writer(names);
  for (const Example& example : dataset.examples) {
    if (example.request.routes)
      fail("an example has routes of its own, which CSV cannot hold; write JSON Lines");
    writer.add(example.route, entries_of(example));
    for (const auto& [name, value] : example.fields) writer.add_field(name, value);
  }
  for (const RouteDetails& route : dataset.routes) writer.add(route.name, entries_of(route));
  return writer.text();
}

}  // namespace

std::string to_text(const Dataset& dataset, DataFormat format) {
  const std::set<std::string> names = route_names(dataset);
  if (format == DataFormat::kJsonLines) return to_json_lines(dataset);
  return format == DataFormat::kCsv ? to_csv(dataset, names) : to_yaml(dataset, names);
}

}  // namespace turnout
