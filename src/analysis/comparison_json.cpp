#include "base/json.h"
#include "turnout/comparison.h"

namespace turnout {
namespace {

OrderedJson json_of(const Spread& spread) {
  return {{"mean", spread.mean}, {"deviation", spread.deviation}, {"seeds", spread.seeds}};
}

OrderedJson json_of(const TestScores& test) {
  OrderedJson json{{"test", test.test}, {"examples", test.examples}};
  for (const auto& [name, spread] : test.scores) json[name] = json_of(spread);
  json["recall"] = OrderedJson::object();
  for (const auto& [route, spread] : test.recall) json["recall"][route] = json_of(spread);
  return json;
}

OrderedJson json_of(const Latency& latency) {
  return {{"tokenize", latency.tokenize}, {"model", latency.model}, {"transform", latency.transform},
          {"head", latency.head},         {"whole", latency.whole}, {"whole_mean", latency.whole_mean}};
}

OrderedJson json_of(const Standing& standing) {
  const RouterInfo& info = standing.info;
  OrderedJson tests = OrderedJson::array();
  for (const TestScores& test : standing.tests) tests.push_back(json_of(test));
  return {{"name", name_of(standing)},
          {"labels", standing.labels},
          {"method", info.method},
          {"model", info.model},
          {"settings", info.settings},
          {"layers", info.layers},
          {"max_tokens", info.max_tokens},
          {"routes", info.routes.size()},
          {"examples", info.examples},
          {"held_out_accuracy", standing.held_out ? json_of(*standing.held_out) : OrderedJson()},
          {"tests", tests},
          {"parameters", standing.parameters},
          {"head_bytes", standing.head_bytes},
          {"model_bytes", standing.model_bytes},
          {"seconds", standing.latency ? json_of(*standing.latency) : OrderedJson()},
          {"input_tokens", standing.input_tokens},
          {"output_tokens", standing.output_tokens},
          {"cost_per_million", standing.cost ? OrderedJson(*standing.cost) : OrderedJson()}};
}

}  // namespace

std::string to_json(const Comparison& comparison) {
  OrderedJson standings = OrderedJson::array();
  for (const Standing& standing : comparison.standings) standings.push_back(json_of(standing));
  return dump_json(OrderedJson{{"seeds", comparison.seeds},
                               {"threads", comparison.threads},
                               {"prompts_asked", comparison.prompts_asked},
                               {"prompts_run", comparison.prompts_run},
                               {"warnings", comparison.warnings},
                               {"contenders", standings}});
}

}  // namespace turnout
