#include "examples/row.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"

namespace turnout {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n\v\f";
constexpr std::string_view kRowAdvice = R"(write one object a line, such as {"text": "..."})";
constexpr std::array<std::string_view, 3> kLabelsOfNoRoute = {"oos", "out_of_scope", "nlu_fallback"};
constexpr std::array<std::string_view, 6> kRoles = {"user",      "assistant", "system",
                                                    "developer", "tool",      "function"};
constexpr double kLargestExactInteger = 0x1p53;

Json parse_object(std::string_view line, std::string_view where) {
  const std::string_view content = trim(line);
  if (content.starts_with('['))
    fail("{}: starts a JSON array, not a row of JSON Lines; {}", where, kRowAdvice);
  if (content == "{") {
    fail(
        "{}: starts pretty-printed JSON, not a row of JSON Lines; put each object on one line, as `jq -c` "
        "does",
        where);
  }
  if (!content.starts_with('{')) {
    fail("{}: '{}' is not a JSON object; {}", where, excerpt(content, 40), kRowAdvice);
  }
  try {
    return parse_json(line, where);
  } catch (const Error& error) {
    if (!is_valid_utf8(line)) fail("{}: is not valid UTF-8; save the file as UTF-8", where);
    fail("{}; {}", error.what(), kRowAdvice);
  }
}

// Nothing for null too: a table's export has every column in every row.
Json* find_value(Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::string take_string(Json& value) {
  return std::move(value.get_ref<std::string&>());
}

std::string describe_value(const Json& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return excerpt(dump_json(value), 40);
}

std::string list_fields(const Json& row) {
  constexpr std::size_t kListedBytes = 80;
  std::string fields;
  for (auto field = row.begin(); field != row.end() && fields.size() <= kListedBytes; ++field) {
    fields += fmt::format("{}\"{}\"", fields.empty() ? "" : ", ", field.key());
  }
  return fields.empty() ? "no fields" : excerpt(fields, kListedBytes);
}

// Parts without text, such as images, are left out.
std::string join_parts(Json& parts, std::string_view where, std::size_t message) {
  std::string joined;
  for (Json& part : parts) {
    Json* text = part.is_object() ? find_value(part, "text") : &part;
    if (text == nullptr) continue;
    if (!text->is_string()) {
      fail(R"({}: message {} has a part whose text is {}; write {{"type": "text", "text": "..."}})", where,
           message, describe_value(*text));
    }
    if (!joined.empty()) joined += '\n';
    joined += take_string(*text);
  }
  return joined;
}

// An unknown role is refused: were it the user's, the text to route would be passed over in silence.
std::string parse_role(std::string_view written, std::string_view where, std::size_t message) {
  std::string role = ascii_lowercase(trim(written));
  if (role == "human") return "user";
  if (role == "ai" || role == "model") return "assistant";
  if (std::ranges::find(kRoles, role) == kRoles.end()) {
    fail("{}: message {} has the unknown role '{}'; use user, assistant, system or tool", where, message,
         excerpt(written));
  }
  return role;
}

Message parse_message(Json& message, std::string_view where, std::size_t number) {
  constexpr std::string_view kAdvice = R"(write {"role": "user", "content": "..."})";
  Json* written = find_value(message, "role");
  if (written == nullptr || !written->is_string()) {
    fail(R"({}: message {} has no "role"; {})", where, number, kAdvice);
  }
  const std::string role = parse_role(take_string(*written), where, number);
  Json* content = find_value(message, "content");
  if (content == nullptr) {
    // Usual for an assistant that only calls a tool; for a user it is a misspelt field.
    if (role == "user") fail(R"({}: message {} has no "content"; {})", where, number, kAdvice);
    return {role, ""};
  }
  if (content->is_array()) return {role, join_parts(*content, where, number)};
  if (!content->is_string()) {
    fail(R"({}: the "content" of message {} is {}; make it a string or a list of parts)", where, number,
         describe_value(*content));
  }
  return {role, take_string(*content)};
}

Request take_request(Json& row, std::string_view where) {
  if (Json* messages = find_value(row, "messages")) {
    if (!messages->is_array()) {
      fail(R"({}: "messages" is {}; make it a list of {{"role": ..., "content": ...}})", where,
           describe_value(*messages));
    }
    Request request;
    for (Json& message : *messages) {
      request.messages.push_back(parse_message(message, where, request.messages.size() + 1));
    }
    if (!request.messages.empty() || find_value(row, "text") == nullptr) return request;
  }
  const auto text = row.find("text");
  if (text == row.end()) {
    fail(R"({}: no "text" or "messages" (the row has {}); add or rename a field)", where, list_fields(row));
  }
  if (!text->is_string()) fail(R"({}: "text" is {}; make it a string)", where, describe_value(*text));
  return take_string(*text);
}

// pandas writes 3 as 3.0 in a column that has a null.
bool is_whole_float(const Json& value) {
  if (!value.is_number_float()) return false;
  const auto number = value.get<double>();
  return number == std::trunc(number) && std::abs(number) < kLargestExactInteger;
}

std::string scalar_text(const Json& value) {
  return is_whole_float(value) ? std::to_string(value.get<std::int64_t>()) : dump_json(value);
}

std::optional<std::string> parse_route(const Json& row, std::string_view where) {
  const auto label = row.find("label");
  if (label == row.end()) {
    fail(R"({}: no "label" (the row has {}); name its route, or write null for none)", where,
         list_fields(row));
  }
  if (label->is_null()) return std::nullopt;
  if (label->is_number_integer() || is_whole_float(*label)) return scalar_text(*label);
  if (!label->is_string()) {
    fail(R"({}: "label" is {}; make it one string or integer, or null for no route)", where,
         describe_value(*label));
  }
  const std::string_view name = trim(label->get_ref<const std::string&>());
  if (name.empty()) fail(R"({}: "label" is empty; name its route, or write null for none)", where);
  if (std::ranges::find(kLabelsOfNoRoute, name) != kLabelsOfNoRoute.end()) return std::nullopt;
  return std::string(name);
}

// Nothing for a blank string either, which is how a table's export may leave a cell empty.
Json* find_filled(Json& row, std::string_view key) {
  Json* value = find_value(row, key);
  if (value == nullptr) return nullptr;
  const bool is_blank = value->is_string() ? trim(value->get_ref<std::string&>()).empty() : value->empty();
  return is_blank ? nullptr : value;
}

// Empty if it has no name. An object may be wrapped in "function", as in OpenAI's API.
std::string describe_tool(Json& tool) {
  if (tool.is_string()) return std::string(trim(take_string(tool)));
  Json* function = find_value(tool, "function");
  const auto text = [&](std::string_view key) {
    Json* value = find_value(function != nullptr ? *function : tool, key);
    return value != nullptr && value->is_string() ? std::string(trim(take_string(*value))) : "";
  };
  const std::string name = text("name");
  const std::string description = text("description");
  return name.empty() || description.empty() ? name : fmt::format("{}: {}", name, description);
}

std::vector<std::string> take_tools(Json& tools, std::string_view where) {
  if (!tools.is_array()) tools = Json::array({std::move(tools)});
  std::vector<std::string> taken;
  for (Json& tool : tools) {
    if (taken.emplace_back(describe_tool(tool)).empty()) {
      fail(R"({}: tool {} has no name; write a string, or {{"name": "...", "description": "..."}})", where,
           taken.size());
    }
  }
  return taken;
}

std::vector<std::pair<std::string, std::string>> other_fields(const Json& row) {
  // A longer value names no group, and a column of documents would double what a data set takes.
  constexpr std::size_t kFieldBytes = 256;
  std::vector<std::pair<std::string, std::string>> fields;
  for (const auto& [name, value] : row.get_ref<const Json::object_t&>()) {
    if (name == "text" || name == "label" || value.is_null() || value.is_structured()) continue;
    if (!value.is_string()) {
      fields.emplace_back(name, scalar_text(value));
    } else if (const std::string_view text = trim(value.get_ref<const std::string&>()); !text.empty()) {
      fields.emplace_back(name, utf8_prefix(text, kFieldBytes));
    }
  }
  return fields;
}

RouteDetails take_details(Json& row, std::string_view where) {
  const std::optional<std::string> route = parse_route(row, where);
  if (!route) {
    fail(R"({}: only a route can be described, and this "label" means none; name one, or add a "text")",
         where);
  }
  RouteDetails details{*route};
  if (Json* description = find_filled(row, "description")) {
    if (!description->is_string()) {
      fail(R"({}: "description" is {}; make it a string)", where, describe_value(*description));
    }
    details.description = take_string(*description);
  }
  if (const Json* least = find_filled(row, "min_confidence")) {
    if (!least->is_number() || least->get<double>() < 0 || least->get<double>() > 1) {
      fail(R"({}: "min_confidence" is {}; make it a number from 0 to 1, such as 0.95)", where,
           describe_value(*least));
    }
    details.min_confidence = least->get<double>();
  }
  if (Json* tools = find_filled(row, "tools")) details.tools = take_tools(*tools, where);
  return details;
}

// Two or more names of columns, one of them ours.
bool is_table_header(std::string_view line) {
  constexpr std::string_view kSeparators = ",;\t";
  if (line.find_first_of(kSeparators) == std::string_view::npos) return false;
  bool names_our_column = false;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(kSeparators), line.size());
    std::string_view column = trim(line.substr(0, end));
    if (column.size() >= 2 && column.starts_with('"')) column = column.substr(1, column.size() - 2);
    if (column.find(' ') != std::string_view::npos) return false;  // a sentence
    names_our_column |= column == "text" || column == "Text" || column == "label" || column == "Label";
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return names_our_column;
}

}  // namespace

void check_length(const Line& line, std::string_view where) {
  if (line.too_long) {
    fail("{}: the line is over the limit of {} MB; shorten it, and put each row on a line of its own", where,
         kMaxLineBytes >> 20);
  }
}

Request parse_request_row(std::string_view line, std::string_view where) {
  Json row = parse_object(line, where);
  return take_request(row, where);
}

std::variant<Example, RouteDetails> parse_labelled_row(std::string_view line, std::string_view where) {
  Json row = parse_object(line, where);
  const auto has = [&row](std::string_view key) { return find_filled(row, key) != nullptr; };
  if (!has("text") && !has("messages") && (has("description") || has("min_confidence") || has("tools"))) {
    return take_details(row, where);
  }
  if (!row.contains("text") && !has("messages") &&
      (row.contains("description") || row.contains("min_confidence"))) {
    fail(R"({}: no "text", and "description" and "min_confidence" are empty; fill one in, or remove the row)",
         where);
  }
  // Other fields are ignored, but this one guards a route, and must not be dropped in silence.
  if (has("min_confidence")) {
    fail(R"({}: an example cannot have "min_confidence"; give it a row with the "label" and no text)", where);
  }
  return Example{take_request(row, where), parse_route(row, where), {}, 0, other_fields(row)};
}

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kWhiteSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhiteSpace) - first + 1);
}

void refuse_table(std::string_view name, std::string_view first_line) {
  if (trim(first_line).starts_with('{')) return;
  if (name.ends_with(".csv") || name.ends_with(".tsv") || is_table_header(first_line)) {
    fail("{}: is a CSV or TSV table; convert it to JSON Lines: {}", name, kRowAdvice);
  }
}

}  // namespace turnout
