#include "router/manifest.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "kernels/packing.h"

namespace turnout {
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

float finite(const Json& object, const char* key) {
  const auto value = object.at(key).get<double>();
  if (std::abs(value) > 1e30) fail("its '{}' is out of range", key);
  return static_cast<float>(value);
}

int whole(const Json& value) {
  if (!value.is_number_unsigned() || value > INT32_MAX) fail("{} is not a count", excerpt(dump_json(value)));
  return value.get<int>();
}

std::vector<TokenId> token_ids(const Json& list) {
  std::vector<TokenId> ids;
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
          {"scope_floor", calibration.scope_floor},
          {"scope_slope", calibration.scope_slope},
          {"scope_midpoint", calibration.scope_midpoint},
          {"least_confidence", calibration.least_confidence},
          {"exit_confidence", entry.stage.exit_confidence}};
}

Manifest::StageEntry read_stage(const Json& json) {
  Manifest::StageEntry entry;
  entry.head = json.at("head");
  for (const Json& tap : json.at("taps")) {
    entry.taps.push_back({whole(tap.at("layer")), named<Site>(tap.at("site"), kSiteNames),
                          named<Pooling>(tap.at("pooling"), kPoolingNames), tap.at("normalised")});
  }
  entry.stage.calibration = {finite(json, "sharpness"), finite(json, "scope_floor"),
                             finite(json, "scope_slope"), finite(json, "scope_midpoint"),
                             finite(json, "least_confidence")};
  entry.stage.exit_confidence = finite(json, "exit_confidence");
  return entry;
}

InputRecipe read_recipe(const Json& json) {
  const InputRecipe recipe{token_ids(json.at("prefix")), token_ids(json.at("suffix")),
                           json.at("pool_affixes"), static_cast<std::size_t>(whole(json.at("max_tokens"))),
                           json.at("reads_tail")};
  if (recipe.max_tokens <= recipe.prefix.size() + recipe.suffix.size())
    fail("its token limit leaves no room for text");
  return recipe;
}

Manifest read(const Metadata& metadata) {
  const auto text = [&](const char* key) -> const std::string& {
    const auto found = metadata.find(key);
    if (found == metadata.end()) fail("its '{}' is missing", key);
    return found->second;
  };
  const auto json = [&](const char* key) { return parse_json(text(key), fmt::format("its '{}'", key)); };

  Manifest manifest;
  RouterInfo& info = manifest.info;
  info.version = text("version");
  info.method = text("method");
  json("settings").get_to(info.settings);
  for (const Json& route : json("routes")) info.routes.push_back(route.at("name"));
  for (const Json& stage : json("stages")) manifest.stages.push_back(read_stage(stage));
  if (info.routes.size() < 2 || manifest.stages.empty()) fail("it lacks routes or stages");
  info.layers = deepest_layer(manifest.stages.back().taps);
  manifest.recipe = read_recipe(json("recipe"));
  info.max_tokens = static_cast<int>(manifest.recipe.max_tokens);

  const Json model = json("model");
  manifest.model = {model.at("id"), model.at("commit"), model.at("sha256")};
  info.model = manifest.model.id;
  const Json backbone = json("backbone");
  info.precision = named<Precision>(backbone.at("precision"), kPrecisionNames);
  if (backbone.at("name") != "cpu" || backbone.at("quantisation") != kernels::kQuantisationVersion) {
    fail("its features come from the backbone {}, perhaps of a later release", excerpt(dump_json(backbone)));
  }

  const Json training = json("training");
  info.examples = whole(training.at("examples"));
  info.negatives = whole(training.at("negatives"));
  info.truncated = whole(training.at("truncated"));
  info.held_out = whole(training.at("held_out"));
  info.held_out_accuracy = training.at("held_out_accuracy");
  return manifest;
}

}  // namespace

Metadata to_metadata(const Manifest& manifest) {
  const auto& [info, model, recipe, entries] = manifest;
  Json routes = Json::array();
  for (const std::string& name : info.routes) routes.push_back({{"id", routes.size()}, {"name", name}});
  Json stages = Json::array();
  for (const Manifest::StageEntry& entry : entries) stages.push_back(stage_json(entry));
  return {{"version", info.version},
          {"method", info.method},
          {"settings", dump_json(Json(info.settings))},
          {"routes", dump_json(routes)},
          {"stages", dump_json(stages)},
          {"recipe", dump_json(Json{{"prefix", recipe.prefix},
                                    {"suffix", recipe.suffix},
                                    {"pool_affixes", recipe.pool_affixes},
                                    {"max_tokens", recipe.max_tokens},
                                    {"reads_tail", recipe.reads_tail}})},
          {"model", dump_json(Json{{"id", model.id}, {"commit", model.commit}, {"sha256", model.sha256}})},
          {"backbone", dump_json(Json{{"name", "cpu"},
                                      {"precision", name_of(info.precision, kPrecisionNames)},
                                      {"quantisation", kernels::kQuantisationVersion}})},
          {"training", dump_json(Json{{"examples", info.examples},
                                      {"negatives", info.negatives},
                                      {"truncated", info.truncated},
                                      {"held_out", info.held_out},
                                      {"held_out_accuracy", info.held_out_accuracy}})}};
}

Manifest from_metadata(const Metadata& metadata) {
  try {
    return read(metadata);
  } catch (const Json::exception& error) {
    fail("its metadata is malformed: {}", excerpt(describe(error), 120));
  }
}

}  // namespace turnout
