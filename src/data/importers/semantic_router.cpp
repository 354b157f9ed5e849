// Reads semantic-router's files, also where LiteLLM's configuration holds one for its auto router.
#include <map>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/importers.h"
#include "data/tables/labelled_rows.h"

namespace turnout::data {
namespace {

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
        reading_.note_ignored(entry);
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

}  // namespace

bool import_semantic_router(const Value& document, FileReading& reading) {
  const bool has_its_keys = has_key(document, {"router_type", "encoder_type", "encoder_name"}) ||
                            any_has_key(document.items_of("routes"), {"utterances"});
  if (!has_its_keys || has_key(document, {"negatives"})) return false;
  name_format(has_key(document, {"router_type"}) ? "semantic-router 1.x" : "semantic-router 0.x", reading);
  reading.may_name_models = true;
  SemanticRouter(reading).read(document);
  if (reading.routes.empty() && reading.examples.empty())
    fail<NotData>("{}: holds no routes, as when they are in a remote index; save the router with a local one",
                  reading.source.file);
  return true;
}

bool import_litellm(const Value& document, FileReading& reading) {
  if (!any_has_key(document.items_of("model_list"), {"litellm_params"})) return false;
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
  return true;
}

}  // namespace turnout::data
