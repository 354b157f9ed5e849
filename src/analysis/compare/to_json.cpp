#include <cmath>

#include "base/json_text.h"
#include "turnout/comparison.h"

namespace turnout {
namespace {

// A whole number keeps its point, so that readers give a field one type.
std::string json_real(double value) {
  if (!std::isfinite(value)) return "null";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string json_strings(const std::map<std::string, std::string>& strings) {
  const auto field = [](const auto& entry) {
    return json_string(entry.first) + ':' + json_string(entry.second);
  };
  return '{' + joined(strings, field) + '}';
}

std::string json_spread(const Spread& spread) {
  return fmt::format(R"({{"mean":{},"deviation":{},"seeds":{}}})", json_real(spread.mean),
                     json_real(spread.deviation), spread.seeds);
}

std::string json_named_spread(const std::pair<const std::string, Spread>& entry) {
  return json_string(entry.first) + ':' + json_spread(entry.second);
}

std::string json_test(const TestScores& test) {
  return fmt::format(R"({{"test":{},"examples":{},{}{}"recall":{{{}}}}})", json_string(test.test),
                     test.examples, joined(test.scores, json_named_spread), test.scores.empty() ? "" : ",",
                     joined(test.recall, json_named_spread));
}

std::string json_latency(const Latency& latency) {
  return fmt::format(R"({{"tokenize":{},"model":{},"transform":{},"head":{},"whole":{},"whole_mean":{}}})",
                     json_real(latency.tokenize), json_real(latency.model), json_real(latency.transform),
                     json_real(latency.head), json_real(latency.whole), json_real(latency.whole_mean));
}

std::string json_standing(const Standing& standing) {
  std::string out;
  const auto field = [&out](std::string_view name, const auto& value) {
    out += fmt::format(R"({}"{}":{})", out.empty() ? '{' : ',', name, value);
  };
  const RouterInfo& info = standing.info;
  field("name", json_string(name_of(standing)));
  field("labels", json_strings(standing.labels));
  field("method", json_string(info.method));
  field("model", json_string(info.model));
  field("settings", json_strings(info.settings));
  field("layers", info.layers);
  field("max_tokens", info.max_tokens);
  field("routes", info.routes.size());
  field("examples", info.examples);
  field("held_out_accuracy", standing.held_out ? json_spread(*standing.held_out) : "null");
  field("tests", json_list(standing.tests, json_test));
  field("parameters", standing.parameters);
  field("head_bytes", standing.head_bytes);
  field("model_bytes", standing.model_bytes);
  field("seconds", standing.latency ? json_latency(*standing.latency) : "null");
  field("input_tokens", json_real(standing.input_tokens));
  field("output_tokens", json_real(standing.output_tokens));
  field("cost_per_million", standing.cost ? json_real(*standing.cost) : "null");
  return out + '}';
}

}  // namespace

std::string to_json(const Comparison& comparison) {
  return fmt::format(
      R"({{"seeds":{},"threads":{},"prompts_asked":{},"prompts_run":{},"warnings":{},"contenders":{}}})",
      comparison.seeds, comparison.threads, comparison.prompts_asked, comparison.prompts_run,
      json_list(comparison.warnings, json_string), json_list(comparison.standings, json_standing));
}

}  // namespace turnout
