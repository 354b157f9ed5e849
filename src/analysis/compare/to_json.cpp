#include "base/json.h"
#include "turnout/comparison.h"

namespace turnout {
namespace {

OrderedJson json_spread(const Spread& spread) {
  return {{"mean", spread.mean}, {"deviation", spread.deviation}, {"seeds", spread.seeds}};
}

OrderedJson json_test(const TestScores& test) {
  OrderedJson json = {{"test", test.test}, {"examples", test.examples}};
  for (const auto& [name, spread] : test.scores) json[name] = json_spread(spread);
  json["recall"] = OrderedJson::object();
  for (const auto& [route, spread] : test.recall) json["recall"][route] = json_spread(spread);
  return json;
}

OrderedJson json_latency(const Latency& latency) {
  return {{"tokenize", latency.tokenize}, {"model", latency.model}, {"transform", latency.transform},
          {"head", latency.head},         {"whole", latency.whole}, {"whole_mean", latency.whole_mean}};
}

OrderedJson json_standing(const Standing& standing) {
  const RouterInfo& info = standing.info;
  return {{"name", name_of(standing)},
          {"labels", standing.labels},
          {"method", info.method},
          {"model", info.model},
          {"settings", info.settings},
          {"layers", info.layers},
          {"max_tokens", info.max_tokens},
          {"routes", info.routes.size()},
          {"examples", info.examples},
          {"held_out_accuracy", json_or_null(standing.held_out, json_spread)},
          {"tests", json_array(standing.tests, json_test)},
          {"parameters", standing.parameters},
          {"head_bytes", standing.head_bytes},
          {"model_bytes", standing.model_bytes},
          {"seconds", json_or_null(standing.latency, json_latency)},
          {"input_tokens", standing.input_tokens},
          {"output_tokens", standing.output_tokens},
          {"cost_per_million", standing.cost}};
}

}  // namespace

std::string to_json(const Comparison& comparison) {
  return dump_json(OrderedJson{{"seeds", comparison.seeds},
                               {"threads", comparison.threads},
                               {"prompts_asked", comparison.prompts_asked},
                               {"prompts_run", comparison.prompts_run},
                               {"warnings", comparison.warnings},
                               {"contenders", json_array(comparison.standings, json_standing)}});
}

}  // namespace turnout
