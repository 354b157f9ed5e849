#include "base/json_text.h"
#include "turnout/inspection.h"

namespace turnout {
namespace {

// A float has all the digits that mean anything here, and half of the text.
std::string json_measure(const std::optional<double>& value) {
  return value ? fmt::format("{}", static_cast<float>(*value)) : "null";
}

std::string json_setting(const std::pair<const std::string, std::string>& setting) {
  return json_string(setting.first) + ':' + json_string(setting.second);
}

std::string json_budget(const ErrorBudget& budget, std::size_t changes_since) {
  return fmt::format(
      R"({{"max_error":{},"promised":{},"rows":{},"negatives":{},"routed":{},"changes_since":{}}})",
      budget.max_error, budget.promised, budget.rows, budget.negatives, budget.routed, changes_since);
}

std::string json_stage(const StageInfo& stage) {
  return fmt::format(R"({{"head":{},"layer":{},"features":{},"parameters":{},"bytes":{}}})",
                     json_string(stage.head), stage.layer, stage.features, stage.parameters, stage.bytes);
}

std::string json_space(const Space& space) {
  return fmt::format(
      R"({{"dimensions":{},"within":{},"between":{},"gap":{},"spectrum":{},"similarity":{}}})",
      space.dimensions, json_measure(space.within), json_measure(space.between), json_measure(space.gap),
      json_list(space.spectrum, json_measure),
      json_list(space.similarity, [](const auto& row) { return json_list(row, json_measure); }));
}

std::string json_norms(const TokenNorms& norms) {
  return fmt::format(R"({{"layer":{},"site":{},"tokens":{},"mean":{},"deviation":{},"skewness":{},)"
                     R"("first_token":{},"edges":{},"counts":{}}})",
                     norms.layer, json_string(norms.site), norms.tokens, json_measure(norms.mean),
                     json_measure(norms.deviation), json_measure(norms.skewness),
                     json_measure(norms.first_token), json_list(norms.edges, json_measure),
                     json_list(norms.counts, [](std::size_t count) { return std::to_string(count); }));
}

std::string json_geometry(const Geometry& geometry) {
  return fmt::format(R"({{"examples":{},"fitted_on":{},"routes":{},"layer":{},"own_space":{},)"
                     R"("before":{},"after":{},"token_norms":{}}})",
                     geometry.examples, geometry.fitted_on, json_list(geometry.routes, json_string),
                     geometry.layer, geometry.own_space, json_space(geometry.before),
                     json_space(geometry.after), json_list(geometry.token_norms, json_norms));
}

}  // namespace

std::string to_json(const Inspection& inspection) {
  std::string out;
  const auto field = [&out](std::string_view name, const auto& value) {
    out += fmt::format(R"({}"{}":{})", out.empty() ? '{' : ',', name, value);
  };
  const auto share = [](double value, std::size_t of) { return of > 0 ? fmt::format("{}", value) : "null"; };
  const RouterInfo& info = inspection.info;
  field("version", json_string(info.version));
  field("method", json_string(info.method));
  field("model", json_string(info.model));
  field("settings", '{' + joined(info.settings, json_setting) + '}');
  field("precision", json_string(info.precision == Precision::kInt8 ? "int8" : "f32"));
  field("layers", info.layers);
  field("max_tokens", info.max_tokens);
  field("routes", json_list(info.routes, json_string));
  field("examples", info.examples);
  field("negatives", info.negatives);
  field("truncated", info.truncated);
  field("held_out", info.held_out);
  field("held_out_accuracy", share(info.held_out_accuracy, info.held_out));
  field("held_out_early", share(info.held_out_early, info.held_out));
  field("validated", info.validated);
  field("validation_accuracy", share(info.validation_accuracy, info.validated));
  field("budget", info.budget ? json_budget(*info.budget, info.unfitted) : "null");
  field("stages", json_list(inspection.stages, json_stage));
  field("example_bytes", inspection.example_bytes);
  field("notes", json_list(inspection.notes, json_string));
  field("geometry", inspection.geometry ? json_geometry(*inspection.geometry) : "null");
  field("advice", inspection.advice ? to_json(*inspection.advice) : "null");
  field("traffic", inspection.traffic ? to_json(*inspection.traffic) : "null");
  return out + '}';
}

}  // namespace turnout
