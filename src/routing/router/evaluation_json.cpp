#include <iterator>

#include "base/json_text.h"
#include "turnout/evaluation.h"

namespace turnout {
namespace {

std::string rate_or_null(std::size_t part, std::size_t whole) {
  return whole > 0 ? fmt::format("{}", static_cast<double>(part) / static_cast<double>(whole)) : "null";
}

std::string json_confusion(const Confusion& confusion) {
  return fmt::format(R"({{"expected":{},"predicted":{},"count":{}}})", json_string(confusion.expected),
                     json_string(confusion.predicted), confusion.count);
}

std::string json_route_score(const RouteScore& score) {
  return fmt::format(R"({{"route":{},"examples":{},"predicted":{},"precision":{},"recall":{},"f1":{}}})",
                     json_string(score.route), score.examples, score.predicted,
                     number_or_null(score.precision), number_or_null(score.recall), score.f1);
}

std::string json_risk_point(const RiskPoint& point) {
  return fmt::format(R"({{"confidence":{},"routed":{},"error":{}}})", point.confidence, point.routed,
                     point.error);
}

std::string json_layer_share(const std::pair<const int, double>& entry) {
  return fmt::format(R"("{}":{})", entry.first, entry.second);
}

std::string json_bin(const ConfidenceBin& bin) {
  return fmt::format(R"({{"right":{},"wrong":{},"confidence":{}}})", bin.right, bin.wrong, bin.confidence);
}

std::string json_group(const GroupScore& group) {
  const auto score = [&](double share) { return group.examples > 0 ? fmt::format("{}", share) : "null"; };
  return fmt::format(
      R"({{"field":{},"value":{},"examples":{},"accuracy":{},"accuracy_low":{},"accuracy_high":{},)"
      R"("routed":{},"routed_rate":{},"rejected":{},"rejected_rate":{},"negatives":{},"negatives_routed":{}}})",
      json_string(group.field), string_or_null(group.value), group.examples, score(group.accuracy),
      score(group.accuracy_low), score(group.accuracy_high), group.routed,
      rate_or_null(group.routed, group.examples), group.rejected,
      rate_or_null(group.rejected, group.examples), group.negatives, group.negatives_routed);
}

}  // namespace

std::string to_json(const Evaluation& evaluation) {
  std::string out;
  const auto field = [&out](std::string_view name, const auto& value) {
    fmt::format_to(std::back_inserter(out), R"({}"{}":{})", out.empty() ? '{' : ',', name, value);
  };
  field("examples", evaluation.examples);
  field("accuracy", evaluation.accuracy);
  field("accuracy_low", evaluation.accuracy_low);
  field("accuracy_high", evaluation.accuracy_high);
  field("balanced_accuracy", evaluation.balanced_accuracy);
  field("macro_f1", evaluation.macro_f1);
  field("top_3", evaluation.top_3);
  field("top_5", evaluation.top_5);
  field("top_10", evaluation.top_10);
  field("calibration_error", number_or_null(evaluation.calibration_error));
  field("confidence_right", number_or_null(evaluation.confidence_right));
  field("confidence_wrong", number_or_null(evaluation.confidence_wrong));
  field("routed", evaluation.routed);
  field("rejected", evaluation.rejected);
  field("rejected_rate", rate_or_null(evaluation.rejected, evaluation.examples));
  field("negatives", evaluation.negatives);
  field("negatives_routed", evaluation.negatives_routed);
  field("negatives_routed_rate", rate_or_null(evaluation.negatives_routed, evaluation.negatives));
  field("routed_error", number_or_null(evaluation.routed_error));
  field("scope_auroc", number_or_null(evaluation.scope_auroc));
  field("left_at_layer", fmt::format("{{{}}}", joined(evaluation.left_at_layer, json_layer_share)));
  field("truncated", evaluation.truncated);
  field("also_in_training", evaluation.also_in_training);
  field("unknown_routes", json_list(evaluation.unknown_routes, json_string));
  field("confusions", json_list(evaluation.confusions, json_confusion));
  field("routes", json_list(evaluation.routes, json_route_score));
  field("risk_curve", json_list(evaluation.risk_curve, json_risk_point));
  field("confidence_bins", json_list(evaluation.confidence_bins, json_bin));
  field("groups", json_list(evaluation.groups, json_group));
  return out + '}';
}

}  // namespace turnout
