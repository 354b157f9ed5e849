// Other programs' files. Nothing that they point to, be it a URL, a path or a module, is followed.
#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/documents.h"
#include "data/labelled_rows.h"
#include "data/names.h"
#include "data/row.h"

namespace turnout::data {
namespace {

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

// A chain or a merge of routers may repeat its routes, and one router may repeat a name.
class SemanticRouter {
 public:
  explicit SemanticRouter(FileReading& reading) : reading_(reading) {}

  void read(const Value& router) {
    if (router.get("confidence_threshold") != nullptr)
      reading_.note("ignored the router's own confidence_threshold; --max-error sets ours");
    for (const Value& route : router.items_of("routes"))
      read_route(route, router.get("calibrator") != nullptr);
    for (const Value& inner : router.items_of("routers")) read(inner);
  }

 private:
  void read_route(const Value& route, bool is_calibrated) {
    const std::optional<std::string> name = route_named(required_text(route, "name", reading_));
    RouteDetails details{name.value_or("")};
    for (const Value& entry : route.items) {
      const std::string where = reading_.where(entry.line);
      if (entry.key == "name" || entry.is_blank() || take_detail(entry, where, details)) continue;
      if (entry.key == "utterances" || entry.key == "examples") {
        read_utterances(entry, name);
      } else if (entry.key == "function_schemas" || entry.key == "function_schema") {
        details.tools = parse_tools(entry, where);
      } else if (entry.key == "confidence_threshold" && is_calibrated) {
        take_detail({entry.kind, entry.text, entry.line, "min_confidence"}, where, details);
      } else if (entry.key.ends_with("_threshold")) {
        reading_.note(
            fmt::format("ignored {}, which is a score of its encoder and no probability", excerpt(entry.key)),
            entry.line);
      } else {
        reading_.note(fmt::format("ignored the key '{}'", excerpt(entry.key)), entry.line);
      }
    }
    if (!name) return;
    RouteDetails& first = firsts_.try_emplace(*name, details).first->second;
    const auto keep_first = [&]<typename Field>(Field RouteDetails::* field) {
      if (first.*field == Field()) first.*field = details.*field;
      if (details.*field != Field() && details.*field != first.*field)
        reading_.note("kept the first details of a route that is given again with others", route.line);
    };
    keep_first(&RouteDetails::description);
    keep_first(&RouteDetails::min_confidence);
    keep_first(&RouteDetails::tools);
    keep_first(&RouteDetails::metadata);
    reading_.declare_route(first, route.line);
  }

  void read_utterances(const Value& utterances, const std::optional<std::string>& route) {
    if (!utterances.is_list()) {
      read_example_list(utterances, route, reading_);
      return;
    }
    std::set<std::string>& seen = texts_[route.value_or("")];
    for (const Value& utterance : utterances.items) {
      if (!utterance.is_text() || utterance.is_blank()) {
        reading_.note("skipped an utterance that is no text", utterance.line);
      } else if (!seen.insert(utterance.text).second) {
        reading_.note("skipped an utterance that its route already has", utterance.line);
      } else {
        reading_.add_example({utterance.text, route}, utterance.line);
      }
    }
  }

  FileReading& reading_;
  std::map<std::string, RouteDetails> firsts_;
  std::map<std::string, std::set<std::string>> texts_;
};

void read_semantic_router(const Value& document, FileReading& reading) {
  name_format(has_key(document, {"router_type"}) ? "semantic-router 1.x" : "semantic-router 0.x", reading);
  reading.may_name_models = true;
  SemanticRouter(reading).read(document);
  if (reading.routes.empty() && reading.examples.empty())
    fail<NoRoutes>(
        "{}: holds no routes, as when they are in a remote index; save the router with a local one",
        reading.source.file);
}

void read_litellm(const Value& document, FileReading& reading) {
  name_format("LiteLLM", reading);
  SemanticRouter routers(reading);
  for (const Value& model : document.items_of("model_list")) {
    reading.models.insert(model.text_of("model_name"));
    const Value* settings = model.get("litellm_params");
    if (settings == nullptr) continue;
    if (const Value* config = settings->filled("auto_router_config")) {
      Value router =
          config->is_text() ? parse_json_value(config->text, reading.where(config->line)) : *config;
      if (config->is_text()) set_line(router, config->line);
      routers.read(router);
    } else if (const Value* path = settings->filled("auto_router_config_path")) {
      reading.note(fmt::format("its routes are in '{}', which is read only if it is given too",
                               excerpt(path->text, 200)),
                   path->line);
    }
    for (const std::string_view key : {"auto_router_default_model", "complexity_router_config"}) {
      if (const Value* unused = settings->filled(key))
        reading.note(fmt::format("ignored {}", key), unused->line);
    }
  }
  for (FileReading::Route& route : reading.routes) route.details.target = route.details.name;
}

// Keeps "Oslo" of [Oslo](city), [Oslo]{"entity": "city"} and [Oslo][{"entity": "city"}].
std::string without_entities(std::string_view text) {
  std::string plain;
  for (std::size_t close = 0; (close = text.find(']')) != std::string_view::npos;) {
    const std::string_view after = text.substr(close + 1);
    const std::size_t open = text.rfind('[', close);
    const std::string_view ending = after.starts_with('(')    ? ")"
                                    : after.starts_with('{')  ? "}"
                                    : after.starts_with("[{") ? "]"
                                                              : "";
    const std::size_t end = open == std::string_view::npos || ending.empty() ? 0 : after.find(ending);
    if (end == std::string_view::npos) break;
    if (end == 0) {
      plain += text.substr(0, close + 1);
      text = after;
    } else {
      plain.append(text.substr(0, open)).append(text.substr(open + 1, close - open - 1));
      text = after.substr(end + 1);
    }
  }
  return plain.append(text);
}

void read_rasa_intent(const Value& block, FileReading& reading) {
  const std::optional<std::string> route = route_named(required_text(block, "intent", reading));
  if (route) reading.add_route({*route}, block.line);
  const auto add = [&](std::string_view text, std::size_t line) {
    if (trim_spaces(text).empty()) {
      reading.note("skipped an example that has no text", line);
    } else {
      reading.add_example({without_entities(trim_spaces(text)), route}, line);
    }
  };
  for (const Value& entry : block.items) {
    if (entry.key != "intent" && entry.key != "examples")
      reading.note(fmt::format("ignored the key '{}'", excerpt(entry.key)), entry.line);
    if (entry.key != "examples") continue;
    for (const Value& item : entry.items) add(item.is_map() ? item.text_of("text") : item.text, item.line);
    std::size_t line = entry.line;
    for (const std::string_view written : split(entry.text, '\n')) {
      ++line;
      const std::string_view text = trim_spaces(written);
      if (text.starts_with('-')) {
        add(text.substr(1), line);
      } else if (!text.empty()) {
        reading.note("skipped a line of examples that does not start with '-'", line);
      }
    }
  }
}

void read_rasa(const Value& document, FileReading& reading) {
  name_format("Rasa", reading);
  for (const Value& section : document.items) {
    if (section.key != "nlu") {
      if (section.key != "version")
        reading.note(fmt::format("skipped '{}', which holds no examples", excerpt(section.key)));
      continue;
    }
    for (const Value& block : section.items) {
      if (block.find("intent") != nullptr) {
        read_rasa_intent(block, reading);
      } else {
        reading.note("skipped a synonym, regex or lookup, which is no intent", block.line);
      }
    }
  }
}

bool is_rasa(const Value& document) {
  if (any_has_key(document.items_of("nlu"), {"intent", "synonym", "regex", "lookup"})) return true;
  if (any_has_key(document.items_of("stories"), {"steps"}) ||
      any_has_key(document.items_of("rules"), {"steps"}))
    return true;
  if (any_has_key(document.items_of("intents"), {"examples", "utterances", "description"})) return false;
  const Value* version = document.get("version");
  return (version != nullptr && version->is_scalar() &&
          has_key(document, {"nlu", "intents", "responses", "slots", "stories", "rules"})) ||
         (has_key(document, {"pipeline", "policies"}) && has_key(document, {"language", "recipe"}));
}

// What the tool does and what it takes, since a tool has no examples.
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
  return text;
}

void read_tools(const Value& holder, std::span<const Value> tools, FileReading& reading) {
  name_format(any_has_key(tools, {"inputSchema"}) ? "MCP tools" : "OpenAI tools", reading);
  reading.lists_tools = true;
  if (holder.filled("nextCursor") != nullptr)
    reading.note("has a nextCursor, so it is only one page of the server's tools");
  std::set<std::string> names;
  for (const Value& item : tools) {
    const Value& tool = item.get("function") != nullptr ? *item.get("function") : item;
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

bool is_agent_card(const Value& card) {
  return has_key(card, {"skills"}) && !card.text_of("name").empty() && !has_key(card, {"label"});
}

void read_agent_card(const Value& card, FileReading& reading) {
  name_format("A2A agent card", reading);
  const std::string agent = required_text(card, "name", reading);
  const std::vector<Value>& interfaces = card.items_of("supportedInterfaces");
  const std::string url = (interfaces.empty() ? card : interfaces[0]).text_of("url");
  if (card.items_of("skills").empty())
    reading.declare_route({.name = agent, .description = card.text_of("description"), .target = url},
                          card.line);
  for (const Value& skill : card.items_of("skills")) {
    const std::string id = required_text(skill, has_key(skill, {"id"}) ? "id" : "name", reading);
    RouteDetails details{.name = fmt::format("{}/{}", agent, id),
                         .description = skill.text_of("description"),
                         .parent = agent,
                         .target = url};
    if (details.description.empty()) details.description = skill.text_of("name");
    if (const Value* tags = skill.filled("tags"))
      details.metadata = fmt::format(R"({{"tags":{}}})", json_text(*tags));
    if (const Value* examples = skill.get("examples")) read_example_list(*examples, details.name, reading);
    reading.declare_route(std::move(details), skill.line);
  }
}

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

}  // namespace

bool import_document(const Value& document, FileReading& reading) {
  if (has_key(document, {"router_type", "encoder_type", "encoder_name"}) ||
      any_has_key(document.items_of("routes"), {"utterances"})) {
    if (has_key(document, {"negatives"})) return false;
    read_semantic_router(document, reading);
  } else if (any_has_key(document.items_of("model_list"), {"litellm_params"})) {
    read_litellm(document, reading);
  } else if (is_rasa(document)) {
    read_rasa(document, reading);
  } else if (is_agent_card(document)) {
    read_agent_card(document, reading);
  } else if (document.is_list() && std::ranges::all_of(document.items, is_agent_card)) {
    for (const Value& card : document.items) read_agent_card(card, reading);
  } else {
    return import_tools(document, reading);
  }
  return true;
}

}  // namespace turnout::data
