#include "data/tables/request_routes.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/tables/names.h"

namespace turnout::data {
namespace {

RequestRoute parse_request_route(const Value& item, std::string_view where, std::size_t number) {
  constexpr std::string_view kAdvice = R"(write a name, or {"name": "...", "description": "..."})";
  const Value& tool = bare_tool(item);
  if (!item.is_text() && !tool.is_map())
    fail(R"({}: item {} of "routes" is {}; {})", where, number, describe(tool), kAdvice);
  for (const std::string_view key : {"name", "description"}) {
    if (const Value* entry = tool.get(key); entry != nullptr && !entry->is_text()) {
      fail(R"({}: the "{}" of item {} of "routes" is {}; make it a string)", where, key, number,
           describe(*entry));
    }
  }
  std::string name = item.is_text() ? std::string(trim(item.text)) : tool.text_of("name");
  if (name.empty()) fail(R"({}: item {} of "routes" has no name; {})", where, number, kAdvice);
  if (name.size() > kMaxRouteNameBytes) {
    fail(R"({}: the name of item {} of "routes" is over the limit of {} bytes; shorten it)", where, number,
         kMaxRouteNameBytes);
  }
  if (means_no_route(name))
    fail(R"({}: "routes" has '{}', which means no route; leave it out or rename it)", where, name);
  return {std::move(name), describe_tool(tool)};
}

}  // namespace

std::vector<RequestRoute> parse_request_routes(const Value& routes, std::string_view where) {
  if (!routes.is_list())
    fail(R"({}: "routes" is {}; make it a list of names or of tools)", where, describe(routes));
  if (routes.items.size() > kMaxRequestRoutes) {
    fail(R"({}: "routes" has {} items, over the limit of {}; give fewer, or train a router on them)", where,
         routes.items.size(), kMaxRequestRoutes);
  }
  std::vector<RequestRoute> parsed;
  parsed.reserve(routes.items.size());
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < routes.items.size(); ++i) {
    RequestRoute route = parse_request_route(routes.items[i], where, i + 1);
    const auto [place, is_new] = places.emplace(route.name, parsed.size());
    if (is_new) {
      parsed.push_back(std::move(route));
    } else if (parsed[place->second] != route) {
      fail(R"({}: "routes" has two different items called '{}'; rename one)", where, excerpt(route.name));
    }
  }
  return parsed;
}

const Value& bare_tool(const Value& tool) {
  const Value* function = tool.get("function");
  return *(function != nullptr ? function : &tool);
}

std::string describe_tool(const Value& tool) {
  std::string text = tool.text_of("description");
  if (text.empty()) text = tool.text_of("title");
  for (const std::string_view key : {"inputSchema", "input_schema", "parameters"}) {
    const Value* schema = tool.get(key);
    if (schema == nullptr) continue;
    for (const Value& parameter : schema->items_of("properties")) {
      const std::string description = parameter.text_of("description");
      if (description.empty()) continue;
      if (text.empty()) {
        text = tool.text_of("name");
        std::ranges::replace_if(text, [](char c) { return c == '_' || c == '-' || c == '.'; }, ' ');
      }
      text += '\n' + description;
    }
  }
  return std::string(trim(text));
}

}  // namespace turnout::data
