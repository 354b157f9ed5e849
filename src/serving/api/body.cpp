#include "serving/api/body.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/json.h"
#include "base/utf8.h"
#include "data/tables/request_routes.h"
#include "serving/api/refusal.h"

namespace turnout::serving::api {
namespace {

constexpr std::array<std::string_view, 6> kRoles = {"user",      "assistant", "system",
                                                    "developer", "tool",      "function"};

[[noreturn]] void refuse_type(std::string_view name, const Json& value, std::string_view wanted) {
  if (value.is_structured())
    refuse(name, "is {}; make it {}", value.is_array() ? "a list" : "an object", wanted);
  refuse(name, "is {}; make it {}", excerpt(dump_json(value), 40), wanted);
}

Json* find_in(Json& object, std::string_view name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::string take_string(Json& value, std::string_view name) {
  if (!value.is_string()) refuse_type(name, value, "a string");
  return std::move(value.get_ref<std::string&>());
}

void check_list(const Json& value, std::string_view name, std::size_t max) {
  if (!value.is_array()) refuse_type(name, value, "a list");
  if (value.empty())
    throw Refusal(400, "empty", std::string(name), fmt::format("{}: is an empty list", name));
  if (value.size() > max)
    refuse(name, "has {} items, and the limit is {}; send fewer at a time", value.size(), max);
}

std::string take_content(Json& content, const std::string& name) {
  if (content.is_string()) return take_string(content, name);
  if (!content.is_array()) refuse_type(name, content, "a string, a list of parts or null");
  std::string joined;
  for (std::size_t i = 0; i < content.size(); ++i) {
    if (!content[i].is_object())
      refuse_type(fmt::format("{}[{}]", name, i), content[i], R"({"type": "text", "text": "..."})");
    if (Json* text = find_in(content[i], "text"))
      joined.append(joined.empty() ? "" : "\n")
          .append(take_string(*text, fmt::format("{}[{}].text", name, i)));
  }
  return joined;
}

Message take_message(Json& message, const std::string& name) {
  if (!message.is_object()) refuse_type(name, message, R"({"role": "user", "content": "..."})");
  Json& role = message["role"];
  if (!role.is_string() || std::ranges::find(kRoles, role.get_ref<std::string&>()) == kRoles.end())
    refuse_type(name + ".role", role, "user, assistant, system, developer, tool or function");
  Message taken{take_string(role, name), ""};
  // An assistant that only calls a tool has none; for a user it is a misspelt field.
  if (taken.role == "user" && !message.contains("content")) refuse(name + ".content", "is missing");
  if (Json* content = find_in(message, "content")) taken.content = take_content(*content, name + ".content");
  return taken;
}

std::string take_input(Json& value, const std::string& name) {
  std::string text = take_string(value, name);
  if (text.empty()) throw Refusal(400, "empty", name, name + ": is an empty string");
  return text;
}

std::string take_text_or_pair(Json& list, const std::string& name) {
  check_list(list, name, SIZE_MAX);
  if (list.size() > 2)
    refuse(name, R"(has {} items, and is one text or a pair; write a batch as [["a"], ["b"]])", list.size());
  std::string text = take_input(list[0], name + "[0]");
  if (list.size() == 2) text.append("\n").append(take_input(list[1], name + "[1]"));
  return text;
}

// Each value follows one of these marks. The parser keeps a text in two buffers, which grow by doubling.
std::size_t bytes_to_parse(std::string_view json) {
  constexpr std::size_t kOfValue = 96;
  constexpr std::size_t kOfByte = 4;
  const auto values =
      std::ranges::count_if(json, [](char c) { return c == ',' || c == ':' || c == '[' || c == '{'; });
  return kOfValue * values + kOfByte * json.size();
}

}  // namespace

ParseReservation::ParseReservation(const http::Request& request)
    : memory_(*request.memory), bytes_(bytes_to_parse(request.body)) {
  if (!memory_.grow_by(bytes_)) throw overloaded();
}

Body::Body(std::string_view json) {
  try {
    json_ = std::make_unique<Json>(json.empty() ? Json::object() : parse_json(json, "the body"));
  } catch (const Error& error) {
    throw Refusal(400, "invalid_json", "", error.what());
  }
  if (!json_->is_object()) throw Refusal(400, "invalid_json", "", "the body: is not a JSON object");
}

Body::~Body() = default;

Json* Body::find(std::string_view name) const {
  return find_in(*json_, name);
}

void Body::allow_only(Names names) const {
  for (const auto& [name, value] : json_->get_ref<const Json::object_t&>()) {
    if (name == "router" || std::ranges::find(names, name) != names.end()) continue;
    refuse(excerpt(name), "is not a field of this call, which takes {}{}router", fmt::join(names, ", "),
           std::empty(names) ? "only " : " and ");
  }
}

std::string_view Body::one_of(Names names, bool may_lack) const {
  std::string_view found;
  for (const std::string_view name : names) {
    if (find(name) == nullptr) continue;
    if (!found.empty()) refuse(name, "cannot go with {}; send one of them", found);
    found = name;
  }
  if (found.empty() && !may_lack)
    refuse(*names.begin(), "is missing; send one of {}", fmt::join(names, ", "));
  return found;
}

bool Body::is_null(std::string_view name) const {
  return json_->contains(name) && find(name) == nullptr;
}

bool Body::is_string(std::string_view name) const {
  const Json* value = find(name);
  return value != nullptr && value->is_string();
}

std::optional<std::string> Body::string(std::string_view name) {
  Json* value = find(name);
  return value == nullptr ? std::nullopt : std::optional(take_string(*value, name));
}

std::string Body::required_string(std::string_view name) {
  Json* value = find(name);
  if (value == nullptr) refuse(name, "is missing");
  return take_string(*value, name);
}

std::vector<std::string> Body::strings(std::string_view name, std::size_t max, bool may_be_empty) {
  Json* list = find(name);
  if (list == nullptr || (may_be_empty && list->is_array() && list->empty())) return {};
  check_list(*list, name, max);
  std::vector<std::string> strings;
  strings.reserve(list->size());
  for (Json& item : *list) strings.push_back(take_string(item, fmt::format("{}[{}]", name, strings.size())));
  return strings;
}

bool Body::flag(std::string_view name, bool otherwise) const {
  const Json* value = find(name);
  if (value == nullptr) return otherwise;
  if (!value->is_boolean()) refuse_type(name, *value, "true or false");
  return value->get<bool>();
}

std::optional<std::int64_t> Body::integer(std::string_view name, std::int64_t min, std::int64_t max) const {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  const double number = value->is_number() ? value->get<double>() : std::nan("");
  if (number != std::trunc(number) || number < static_cast<double>(min) || number > static_cast<double>(max))
    refuse_type(name, *value, fmt::format("a whole number from {} to {}", min, max));
  return static_cast<std::int64_t>(number);
}

std::optional<double> Body::number(std::string_view name, double min, double max) const {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number() || value->get<double>() < min || value->get<double>() > max)
    refuse_type(name, *value, fmt::format("a number from {} to {}", min, max));
  return value->get<double>();
}

std::string Body::object(std::string_view name) const {
  const Json* value = find(name);
  if (value == nullptr) return {};
  if (!value->is_object()) refuse_type(name, *value, "an object");
  return dump_json(*value);
}

Request Body::messages() {
  Json& list = (*json_)["messages"];
  check_list(list, "messages", SIZE_MAX);
  Request request;
  request.messages.reserve(list.size());
  for (Json& message : list)
    request.messages.push_back(take_message(message, fmt::format("messages[{}]", request.messages.size())));
  return request;
}

// It is parsed anew, because a tool is known by its parameters in their own order, which this tree has lost.
std::optional<std::vector<RequestRoute>> Body::routes(const http::Request& request) {
  if (find("routes") == nullptr) return std::nullopt;
  json_->erase("routes");
  const ParseReservation second_tree(request);
  try {
    const data::Value body = data::parse_json_value(request.body, "the body");
    return data::parse_request_routes(*body.find("routes"), "the body");
  } catch (const Error& error) {
    throw Refusal(400, "invalid_request", "routes", error.what());
  }
}

Body::Inputs Body::inputs(std::size_t max) {
  Json* value = find("inputs");
  if (value == nullptr) refuse("inputs", "is missing");
  if (!value->is_array()) return {{take_input(*value, "inputs")}};
  if (value->empty() || !value->front().is_array()) return {{take_text_or_pair(*value, "inputs")}};
  check_list(*value, "inputs", max);
  Inputs batch{{}, true};
  batch.requests.reserve(value->size());
  for (Json& item : *value)
    batch.requests.emplace_back(take_text_or_pair(item, fmt::format("inputs[{}]", batch.requests.size())));
  return batch;
}

}  // namespace turnout::serving::api
