#include <optional>
#include <string>
#include <vector>

#include "analysis/eval/routing_report.h"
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

// Gives `fields` and then `more`.
OrderedJson joined(OrderedJson fields, const OrderedJson& more) {
  fields.update(more);
  return fields;
}

OrderedJson risk_point_json(const RiskPoint& point) {
  const RoutingCounts& counts = point.routing;
  return {{"certainty", point.certainty},
          {"confidence", point.confidence},
          {"routed", point.routed},
          {"error", point.error},
          {"routed_right_rate", routing::share_of(counts.routed_right, counts.examples)},
          {"stopped_rate", routing::share_of(counts.negatives - counts.negatives_routed, counts.negatives)}};
}

OrderedJson bins_json(const std::vector<ConfidenceBin>& bins, const char* mean) {
  return json_array(bins, [mean](const ConfidenceBin& bin) {
    return OrderedJson{{"right", bin.right}, {"wrong", bin.wrong}, {mean, bin.confidence}};
  });
}

OrderedJson group_json(const GroupScore& group) {
  const auto score = [&](double share) { return group.examples > 0 ? std::optional(share) : std::nullopt; };
  return joined({{"field", group.field},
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
                 {"negatives_routed", group.negatives_routed}},
                analysis::routing_json(group.routing));
}

}  // namespace

std::string to_json(const Evaluation& evaluation) {
  OrderedJson left_at_layer = OrderedJson::object();
  for (const auto& [layer, share] : evaluation.left_at_layer) left_at_layer[std::to_string(layer)] = share;
  return dump_json(joined(
      analysis::routing_json(evaluation.routing),
      OrderedJson{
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
          {"certainty_error", evaluation.certainty_error},
          {"certainty_right", evaluation.certainty_right},
          {"certainty_wrong", evaluation.certainty_wrong},
          {"left_at_layer", left_at_layer},
          {"truncated", evaluation.truncated},
          {"also_in_training", evaluation.also_in_training},
          {"unknown_routes", evaluation.unknown_routes},
          {"confusions", json_array(evaluation.confusions, confusion_json)},
          {"routes", json_array(evaluation.routes, route_score_json)},
          {"risk_curve", json_array(evaluation.risk_curve, risk_point_json)},
          {"confidence_bins", bins_json(evaluation.confidence_bins, "confidence")},
          {"certainty_bins", bins_json(evaluation.certainty_bins, "certainty")},
          {"groups", json_array(evaluation.groups, group_json)}}));
}

}  // namespace turnout
