#include "base/json.h"
#include "routing/format/outcome_info.h"
#include "turnout/inspection.h"

namespace turnout {
namespace {

// A float has all the digits that mean anything here, and takes half of the text.
OrderedJson json_measure(const std::optional<double>& value) {
  return std::optional<float>(value);
}

OrderedJson json_stage(const StageInfo& stage) {
  return {{"head", stage.head},
          {"layer", stage.layer},
          {"features", stage.features},
          {"parameters", stage.parameters},
          {"bytes", stage.bytes}};
}

OrderedJson json_space(const Space& space) {
  const auto json_row = [](const auto& row) { return json_array(row, json_measure); };
  return {{"dimensions", space.dimensions},         {"within", json_measure(space.within)},
          {"between", json_measure(space.between)}, {"gap", json_measure(space.gap)},
          {"spectrum", json_row(space.spectrum)},   {"similarity", json_array(space.similarity, json_row)}};
}

OrderedJson json_norms(const TokenNorms& norms) {
  return {{"layer", norms.layer},
          {"site", norms.site},
          {"tokens", norms.tokens},
          {"mean", json_measure(norms.mean)},
          {"deviation", json_measure(norms.deviation)},
          {"skewness", json_measure(norms.skewness)},
          {"first_token", json_measure(norms.first_token)},
          {"edges", json_array(norms.edges, json_measure)},
          {"counts", norms.counts}};
}

OrderedJson json_geometry(const Geometry& geometry) {
  return {
      {"examples", geometry.examples},       {"fitted_on", geometry.fitted_on},
      {"routes", geometry.routes},           {"layer", geometry.layer},
      {"own_space", geometry.own_space},     {"before", json_space(geometry.before)},
      {"after", json_space(geometry.after)}, {"token_norms", json_array(geometry.token_norms, json_norms)}};
}

}  // namespace

std::string to_json(const Inspection& inspection) {
  const RouterInfo& info = inspection.info;
  const auto share = [](double value, std::size_t of) {
    return of > 0 ? std::optional(value) : std::nullopt;
  };
  const auto json_budget = [&](const ErrorBudget& budget) -> OrderedJson {
    return {{"max_error", budget.max_error}, {"promised", budget.promised}, {"rows", budget.rows},
            {"negatives", budget.negatives}, {"routed", budget.routed},     {"changes_since", info.unfitted}};
  };
  const auto json_part = [](const auto& part) { return OrderedJson::parse(to_json(part)); };
  return dump_json(OrderedJson{{"version", info.version},
                               {"method", info.method},
                               {"model", info.model},
                               {"settings", info.settings},
                               {"precision", info.precision == Precision::kInt8 ? "int8" : "f32"},
                               {"layers", info.layers},
                               {"max_tokens", info.max_tokens},
                               {"routes", info.routes},
                               {"examples", info.examples},
                               {"negatives", info.negatives},
                               {"truncated", info.truncated},
                               {"held_out", info.held_out},
                               {"held_out_accuracy", share(info.held_out_accuracy, info.held_out)},
                               {"held_out_early", share(info.held_out_early, info.held_out)},
                               {"validated", info.validated},
                               {"validation_accuracy", share(info.validation_accuracy, info.validated)},
                               {"budget", json_or_null(info.budget, json_budget)},
                               {"outcomes", json_or_null(info.outcomes, routing::json_of_outcomes)},
                               {"stages", json_array(inspection.stages, json_stage)},
                               {"example_bytes", inspection.example_bytes},
                               {"notes", inspection.notes},
                               {"geometry", json_or_null(inspection.geometry, json_geometry)},
                               {"advice", json_or_null(inspection.advice, json_part)},
                               {"traffic", json_or_null(inspection.traffic, json_part)}});
}

}  // namespace turnout
