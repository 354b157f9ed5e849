// Reads lists of tools in MCP's, OpenAI's and Anthropic's shapes.
#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/importers.h"
#include "data/tables/names.h"
#include "data/tables/request_routes.h"

namespace turnout::data {
namespace {

void read_tools(const Value& holder, std::span<const Value> tools, FileReading& reading) {
  name_format(any_has_key(tools, {"inputSchema"}) ? "MCP tools" : "OpenAI tools", reading);
  reading.lists_tools = true;
  if (holder.filled("nextCursor") != nullptr)
    reading.note("has a nextCursor, so it is only one page of the server's tools");
  std::set<std::string> names;
  for (const Value& item : tools) {
    const Value& tool = bare_tool(item);
    const std::string name = tool.text_of("name");
    if (name.empty() || means_no_route(name)) {
      reading.note("skipped a tool whose name is missing or means no route", item.line);
    } else if (!names.insert(name).second) {
      fail("{}: an earlier tool is also called '{}'; give each server's tools a file of their own",
           reading.where(item.line), excerpt(name));
    } else {
      reading.declare_route({name, describe_tool(tool)}, item.line);
    }
  }
}

}  // namespace

bool import_tools(const Value& document, FileReading& reading) {
  const Value& holder = document.get("result") != nullptr ? *document.get("result") : document;
  const Value* list =
      holder.is_list() ? &holder : holder.get(has_key(holder, {"tools"}) ? "tools" : "functions");
  if (list == nullptr || !list->is_list() || any_has_key(list->items, {"label", "examples", "utterances"}))
    return false;
  const bool has_schemas = std::ranges::any_of(list->items, [](const Value& tool) {
    const Value* function = tool.get("function");
    return (function != nullptr && function->is_map()) || tool.text_of("type") == "function" ||
           (has_key(tool, {"name"}) && has_key(tool, {"inputSchema", "input_schema", "parameters"}));
  });
  // A route of ours may have tools too.
  if (has_key(holder, {"name", "label", "routes"})) return false;
  if (!has_schemas && (holder.is_list() || !any_has_key(list->items, {"name"}))) return false;
  read_tools(holder, list->items, reading);
  return true;
}

}  // namespace turnout::data
