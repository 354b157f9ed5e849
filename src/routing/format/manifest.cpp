#include "routing/format/manifest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "inference/kernels/packing.h"
#include "routing/format/outcome_info.h"
#include "routing/format/route_details.h"
#include "routing/text/courtesies.h"

namespace turnout::routing {
namespace {

// In the order of each enumeration.
constexpr std::array kSiteNames{"hidden", "q", "k", "v", "o", "gate", "up", "down"};
constexpr std::array kPoolingNames{"mean", "first", "last", "max", "moments", "norm_moments"};
constexpr std::array kPrecisionNames{"int8", "f32"};

template <typename Enum, std::size_t Count>
const char* name_of(Enum value, const std::array<const char*, Count>& names) {
  return names.at(static_cast<std::size_t>(value));
}

template <typename Enum, std::size_t Count>
Enum named(const Json& name, const std::array<const char*, Count>& names) {
  const auto found = std::find(names.begin(), names.end(), name.get<std::string>());
  if (found == names.end()) fail("{} is unknown, perhaps from a later release", excerpt(dump_json(name)));
  return static_cast<Enum>(found - names.begin());
}

float finite(const Json& number) {
  const auto value = number.get<double>();
  if (std::abs(value) > 1e30) fail("the number {} is out of range", value);
  return static_cast<float>(value);
}

int whole(const Json& value) {
  if (!value.is_number_unsigned() || value > INT32_MAX) fail("{} is not a count", excerpt(dump_json(value)));
  return value.get<int>();
}

// Gives 0.9, not the 0.899999976 that the float widens to.
double as_written(float value) {
  constexpr double kDigits = 1e7;
  return std::round(value * kDigits) / kDigits;
}

std::vector<inference::TokenId> token_ids(const Json& list) {
  std::vector<inference::TokenId> ids;
  for (const Json& id : list) ids.push_back(whole(id));
  return ids;
}

Json stage_json(const Manifest::StageEntry& entry) {
  Json taps = Json::array();
  for (const Tap& tap : entry.taps) {
    taps.push_back({{"layer", tap.layer},
                    {"site", name_of(tap.site, kSiteNames)},
                    {"pooling", name_of(tap.pooling, kPoolingNames)},
                    {"normalised", tap.normalised}});
  }
  const Calibration& calibration = entry.stage.calibration;
  return {{"head", entry.head},
          {"taps", taps},
          {"sharpness", calibration.sharpness},
          {"confidence_weights", calibration.confidence_weights},
          {"certainty_weights", calibration.certainty_weights},
          {"scope_floor", calibration.scope_floor},
          {"scope_slope", calibration.scope_slope},
          {"scope_midpoint", calibration.scope_midpoint},
          {"exit_score", entry.stage.exit_score}};
}

Manifest::StageEntry read_stage(const Json& json) {
  Manifest::StageEntry entry;
  entry.head = json.at("head");
  for (const Json& tap : json.at("taps")) {
    entry.taps.push_back({whole(tap.at("layer")), named<Site>(tap.at("site"), kSiteNames),
                          named<Pooling>(tap.at("pooling"), kPoolingNames), tap.at("normalised")});
  }
  Calibration& calibration = entry.stage.calibration;
  calibration.sharpness = finite(json.at("sharpness"));
  calibration.scope_floor = finite(json.at("scope_floor"));
  calibration.scope_slope = finite(json.at("scope_slope"));
  calibration.scope_midpoint = finite(json.at("scope_midpoint"));
  for (const Json& weight : json.at("confidence_weights"))
    calibration.confidence_weights.push_back(finite(weight));
  for (const Json& weight : json.value("certainty_weights", Json::array()))
    calibration.certainty_weights.push_back(finite(weight));
  entry.stage.exit_score = finite(json.at("exit_score"));
  return entry;
}

InputRecipe read_recipe(const Json& json) {
  const int courtesies = whole(json.at("courtesies"));
  if (courtesies > kCourtesiesVersion) fail("it drops greetings by the rules of a later release");
  InputRecipe recipe{token_ids(json.at("prefix")), token_ids(json.at("suffix")),
                     json.at("pool_affixes"),      static_cast<std::size_t>(whole(json.at("max_tokens"))),
                     json.at("reads_tail"),        courtesies > 0,
                     json.at("tries_ends")};
  const int history = json.contains("history") ? whole(json.at("history")) : 0;
  if (history > kHistoryVersion) fail("it reads conversations by the rules of a later release");
  recipe.reads_history = history > 0;
  const int legibility = json.contains("legibility") ? whole(json.at("legibility")) : 0;
  if (legibility > static_cast<int>(Legibility::kWords))
    fail("it reads text by the rules of a later release");
  recipe.legibility = static_cast<Legibility>(legibility);
  if (json.contains("harness_tags"))
    recipe.harness_tags = up_to_date(json.at("harness_tags").get<std::vector<std::string>>());
  check_harness_tags(recipe.harness_tags);
  if (recipe.max_tokens <= recipe.prefix.size() + recipe.suffix.size())
    fail("its token limit leaves no room for text");
  return recipe;
}

Json route_json(std::size_t id, const RouteDetails& details, float min_confidence) {
  Json json{{"id", id}, {"name", details.name}, {"min_confidence", min_confidence}};
  if (!details.parent.empty()) json["parent"] = details.parent;
  if (!details.target.empty()) json["target"] = details.target;
  if (!details.metadata.empty()) json["metadata"] = details.metadata;
  if (!details.learned_keys.empty()) json["learned"] = details.learned_keys;
  return json;
}

// Adds the route to `info`, and returns its min_confidence exactly as stored.
float read_route(const Json& json, RouterInfo& info) {
  const float least = finite(json.at("min_confidence"));
  info.routes.push_back(json.at("name"));
  info.details.push_back({.name = info.routes.back(),
                          .min_confidence = least > 0 ? std::optional(as_written(least)) : std::nullopt,
                          .parent = json.value("parent", ""),
                          .target = json.value("target", ""),
                          .metadata = checked_metadata(json.value("metadata", ""), info.routes.back()),
                          .learned_keys = json.value("learned", std::set<std::string>())});
  return least;
}

TrainedWith read_trained_with(const Json& json, const RouterInfo& info) {
  if (!json.contains("early_exit"))
    return {true, info.validated > 0, info.budget ? std::optional(info.budget->max_error) : std::nullopt};
  const double max_error = json.at("max_error");
  return {json.at("early_exit"), json.at("validation"),
          max_error > 0 ? std::optional(max_error) : std::nullopt};
}

constexpr std::array kRoutingCounts{std::pair("held_out_routing", &RouterInfo::held_out_routing),
                                    std::pair("near_miss_routing", &RouterInfo::near_miss_routing),
                                    std::pair("validation_routing", &RouterInfo::validation_routing),
                                    std::pair("sample_routing", &RouterInfo::sample_routing)};

Json training_json(const RouterInfo& info) {
  Json json{{"examples", info.examples},
            {"negatives", info.negatives},
            {"truncated", info.truncated},
            {"held_out", info.held_out},
            {"held_out_accuracy", info.held_out_accuracy},
            {"held_out_early", info.held_out_early},
            {"validated", info.validated},
            {"validation_accuracy", info.validation_accuracy},
            {"traffic", info.traffic},
            {"sample_model_labelled", info.sample_model_labelled}};
  for (const auto& [key, member] : kRoutingCounts) {
    const auto& [examples, right, wrong, negatives, negatives_routed] = info.*member;
    json[key] = {examples, right, wrong, negatives, negatives_routed};
  }
  if (const auto& budget = info.budget) {
    json["budget"] = {{"max_error", budget->max_error}, {"promised", budget->promised},
                      {"rows", budget->rows},           {"negatives", budget->negatives},
                      {"routed", budget->routed},       {"on_sample", budget->on_sample}};
  }
  return json;
}

void read_training(const Json& json, RouterInfo& info) {
  info.examples = whole(json.at("examples"));
  info.negatives = whole(json.at("negatives"));
  info.truncated = whole(json.at("truncated"));
  info.held_out = whole(json.at("held_out"));
  info.held_out_accuracy = json.at("held_out_accuracy");
  info.held_out_early = json.at("held_out_early");
  info.validated = whole(json.at("validated"));
  info.validation_accuracy = json.at("validation_accuracy");
  info.traffic = whole(json.value("traffic", Json(0U)));
  info.sample_model_labelled = whole(json.value("sample_model_labelled", Json(0U)));
  for (const auto& [key, member] : kRoutingCounts) {
    if (!json.contains(key)) continue;
    const auto count = [&counts = json.at(key)](std::size_t i) {
      return static_cast<std::size_t>(whole(counts.at(i)));
    };
    info.*member = {count(0), count(1), count(2), count(3), count(4)};
  }
  if (!json.contains("budget")) return;
  const Json& budget = json.at("budget");
  info.budget = {budget.at("max_error"), budget.at("promised"), budget.at("rows"),
                 budget.at("negatives"), budget.at("routed"),   budget.value("on_sample", false)};
}

Json backbone_json(const Manifest& manifest) {
  Json json{{"name", "cpu"}, {"precision", name_of(manifest.info.precision, kPrecisionNames)}};
  if (!manifest.made_outside) {
    json["quantisation"] = inference::kernels::kQuantisationVersion;
    return json;
  }
  const auto& [info, alias] = *manifest.made_outside;
  Json widths = Json::object();
  for (const auto& [site, width] : info.widths) widths[name_of(site, kSiteNames)] = width;
  json.update({{"name", info.engine},
               {"quantisation", 0},
               {"number_type", info.number_type},
               {"checksum", info.checksum},
               {"alias", alias},
               {"decoder", info.decoder},
               {"layers", info.layers},
               {"max_tokens", info.max_tokens},
               {"vocabulary", info.vocabulary},
               {"widths", widths}});
  return json;
}

void read_backbone(const Json& json, Manifest& manifest) {
  manifest.info.precision = named<Precision>(json.at("precision"), kPrecisionNames);
  if (json.at("name") != "cpu" && json.contains("number_type")) {
    BackboneInfo info{json.at("name"),
                      manifest.model.id,
                      json.at("number_type"),
                      json.at("checksum"),
                      json.at("decoder"),
                      whole(json.at("layers")),
                      whole(json.at("max_tokens")),
                      static_cast<std::size_t>(whole(json.at("vocabulary")))};
    for (const auto& [site, width] : json.at("widths").items())
      info.widths[named<TapSite>(site, kSiteNames)] = whole(width);
    inference::shape_of(info);
    manifest.made_outside = {info, json.at("alias")};
    return;
  }
  const bool rounds_otherwise = manifest.info.precision == Precision::kInt8 &&
                                json.at("quantisation") != inference::kernels::kQuantisationVersion;
  if (json.at("name") != "cpu" || rounds_otherwise)
    fail("its features come from the backbone {}, perhaps of a later release", excerpt(dump_json(json)));
}

std::string text_at(const Metadata& metadata, const char* key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) fail("its '{}' is missing", key);
  return found->second;
}

Json json_at(const Metadata& metadata, const char* key) {
  return parse_json(text_at(metadata, key), fmt::format("its '{}'", key));
}

// Reads what routers of every method have. Returns each route's min_confidence.
std::vector<float> read_common(const Metadata& metadata, RouterInfo& info) {
  info.method = text_at(metadata, "method");
  json_at(metadata, "settings").get_to(info.settings);
  info.settings.erase("formulas");  // earlier releases recorded it, and a refit would refuse it
  std::vector<float> min_confidence;
  for (const Json& route : json_at(metadata, "routes")) min_confidence.push_back(read_route(route, info));
  if (!std::ranges::is_sorted(info.routes)) fail("its routes are out of order");
  if (info.routes.size() < 2) fail("it lacks routes");
  read_training(json_at(metadata, "training"), info);
  return min_confidence;
}

Metadata common_metadata(const RouterInfo& info, const Json& routes, const Json& training) {
  return {{"version", info.version},
          {"method", info.method},
          {"settings", dump_json(Json(info.settings))},
          {"routes", dump_json(routes)},
          {"training", dump_json(training)}};
}

[[noreturn]] void refuse_malformed(const Json::exception& error) {
  fail("its metadata is malformed: {}", excerpt(describe(error), 120));
}

}  // namespace

Manifest from_metadata(const Metadata& metadata) try {
  const auto json = [&](const char* key) { return json_at(metadata, key); };
  Manifest manifest;
  RouterInfo& info = manifest.info;
  info.version = text_at(metadata, "version");
  const Json thresholds = json("thresholds");
  manifest.thresholds = {finite(thresholds.value("certainty", Json(0))), read_common(metadata, info),
                         finite(thresholds.at("confidence")), finite(thresholds.at("in_scope"))};
  for (const Json& stage : json("stages")) manifest.stages.push_back(read_stage(stage));
  if (manifest.stages.empty()) fail("it lacks stages");
  info.layers = deepest_layer(manifest.stages.back().taps);
  manifest.recipe = read_recipe(json("recipe"));
  info.max_tokens = static_cast<int>(manifest.recipe.max_tokens);

  const Json model = json("model");
  manifest.model = {model.at("id"), model.at("commit"), model.at("sha256")};
  info.model = manifest.model.id;
  read_backbone(json("backbone"), manifest);
  manifest.trained_with = read_trained_with(json("training"), info);
  if (metadata.contains("outcomes")) {
    info.outcomes = outcomes_from(json("outcomes"), info.routes);
    if (manifest.stages.size() > 1) fail("it has outcomes and several stages");
  }
  return manifest;
} catch (const Json::exception& error) {
  refuse_malformed(error);
}

Metadata to_metadata(const Manifest& manifest) {
  const auto& [info, model, recipe, thresholds, entries, trained_with, made_outside] = manifest;
  Json routes = Json::array();
  for (std::size_t id = 0; id < info.routes.size(); ++id)
    routes.push_back(route_json(id, info.details[id], thresholds.route_confidence[id]));
  Json training = training_json(info);
  training.update({{"early_exit", trained_with.early_exit},
                   {"validation", trained_with.validation},
                   {"max_error", trained_with.max_error.value_or(0)}});
  Metadata metadata = common_metadata(info, routes, training);
  Json stages = Json::array();
  for (const Manifest::StageEntry& entry : entries) stages.push_back(stage_json(entry));
  metadata["stages"] = dump_json(stages);
  if (info.outcomes) metadata["outcomes"] = dump_json(json_of_outcomes(*info.outcomes));
  metadata["recipe"] = dump_json(Json{{"prefix", recipe.prefix},
                                      {"suffix", recipe.suffix},
                                      {"pool_affixes", recipe.pool_affixes},
                                      {"max_tokens", recipe.max_tokens},
                                      {"reads_tail", recipe.reads_tail},
                                      {"tries_ends", recipe.tries_ends},
                                      {"history", recipe.reads_history ? kHistoryVersion : 0},
                                      {"harness_tags", recipe.harness_tags},
                                      {"legibility", static_cast<int>(recipe.legibility)},
                                      {"courtesies", recipe.drops_courtesies ? kCourtesiesVersion : 0}});
  metadata["model"] = dump_json(Json{{"id", model.id}, {"commit", model.commit}, {"sha256", model.sha256}});
  metadata["backbone"] = dump_json(backbone_json(manifest));
  metadata["thresholds"] = dump_json(Json{{"certainty", thresholds.certainty},
                                          {"confidence", thresholds.confidence},
                                          {"in_scope", thresholds.in_scope}});
  return metadata;
}

RouterInfo routes_in(const Metadata& metadata) try {
  RouterInfo info;
  info.version = text_at(metadata, "version");
  for (const Json& route : json_at(metadata, "routes")) read_route(route, info);
  return info;
} catch (const Json::exception& error) {
  refuse_malformed(error);
}

Metadata to_metadata(const LlmManifest& manifest) {
  Json routes = Json::array();
  for (const RouteCard& card : manifest.cards) {
    const std::size_t id = routes.size();
    routes.push_back(route_json(id, manifest.info.details[id], manifest.min_confidence[id]));
    routes.back().update({{"description", card.description}, {"examples", card.examples}});
  }
  return common_metadata(manifest.info, routes, training_json(manifest.info));
}

LlmManifest llm_from_metadata(const Metadata& metadata) try {
  LlmManifest manifest;
  manifest.min_confidence = read_common(metadata, manifest.info);
  for (const Json& route : json_at(metadata, "routes"))
    manifest.cards.push_back({route.at("name"), route.at("description"), route.at("examples")});
  return manifest;
} catch (const Json::exception& error) {
  refuse_malformed(error);
}

}  // namespace turnout::routing
