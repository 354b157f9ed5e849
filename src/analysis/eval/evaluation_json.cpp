#include <optional>
#include <string>

#include "base/json.h"
#include "routing/policy/metrics.h"
#include "turnout/evaluation.h"

namespace turnout {
namespace {

OrderedJson confusion_json(const Confusion& confusion) {
  return {{"expected", confusion.expected}, {"predicted", confusion.predicted}, {"count", confusion.count}};
}

OrderedJson route_score_json(const RouteScore& score) {
  return {{"route", score.route},         {"examples", score.examples}, {"predicted", score.predicted},
          {"precision", score.precision}, {"recall", score.recall},     {"f1", score.f1}};
}

OrderedJson risk_point_json(const RiskPoint& point) {
  return {{"confidence", point.confidence}, {"routed", point.routed}, {"error", point.error}};
}

OrderedJson bin_json(const ConfidenceBin& bin) {
  return {{"right", bin.right}, {"wrong", bin.wrong}, {"confidence", bin.confidence}};
}

OrderedJson group_json(const GroupScore& group) {
  const auto score = [&](double share) { return group.examples > 0 ? std::optional(share) : std::nullopt; };
  return {{"field", group.field},
          {"value", group.value},
          {"examples", group.examples},
          {"accuracy", score(group.accuracy)},
          {"accuracy_low", score(group.accuracy_low)},
          {"accuracy_high", score(group.accuracy_high)},
          {"routed", group.routed},
          {"routed_rate", routing::share_of(group.routed, group.examples)},
          {"rejected", group.rejected},
          {"rejected_rate", routing::share_of(group.rejected, group.examples)},
          {"negatives", group.negatives},
          {"negatives_routed", group.negatives_routed}};
}

}  // namespace

std::string to_json(const Evaluation& evaluation) {
  OrderedJson left_at_layer = OrderedJson::object();
  for (const auto& [layer, share] : evaluation.left_at_layer) left_at_layer[std::to_string(layer)] = share;
  return dump_json(OrderedJson{
      {"examples", evaluation.examples},
      {"accuracy", evaluation.accuracy},
      {"accuracy_low", evaluation.accuracy_low},
      {"accuracy_high", evaluation.accuracy_high},
      {"balanced_accuracy", evaluation.balanced_accuracy},
      {"macro_f1", evaluation.macro_f1},
      {"top_3", evaluation.top_3},
      {"top_5", evaluation.top_5},
      {"top_10", evaluation.top_10},
      {"calibration_error", evaluation.calibration_error},
      {"confidence_right", evaluation.confidence_right},
      {"confidence_wrong", evaluation.confidence_wrong},
      {"routed", evaluation.routed},
      {"rejected", evaluation.rejected},
      {"rejected_rate", routing::share_of(evaluation.rejected, evaluation.examples)},
      {"negatives", evaluation.negatives},
      {"negatives_routed", evaluation.negatives_routed},
      {"negatives_routed_rate", routing::share_of(evaluation.negatives_routed, evaluation.negatives)},
      {"routed_error", evaluation.routed_error},
      {"scope_auroc", evaluation.scope_auroc},
      {"left_at_layer", left_at_layer},
      {"truncated", evaluation.truncated},
      {"also_in_training", evaluation.also_in_training},
      {"unknown_routes", evaluation.unknown_routes},
      {"confusions", json_array(evaluation.confusions, confusion_json)},
      {"routes", json_array(evaluation.routes, route_score_json)},
      {"risk_curve", json_array(evaluation.risk_curve, risk_point_json)},
      {"confidence_bins", json_array(evaluation.confidence_bins, bin_json)},
      {"groups", json_array(evaluation.groups, group_json)}});
}

}  // namespace turnout
