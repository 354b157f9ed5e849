// Formatted directly rather than through a JSON tree: a decision must cost microseconds, and floats keep
// their shortest form.
#include <fmt/core.h>

#include <iterator>

#include "base/utf8.h"
#include "turnout/decision.h"
#include "turnout/evaluation.h"

namespace turnout {
namespace {

std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : repair_utf8(text)) {
    if (static_cast<unsigned char>(c) < 0x20) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out + '"';
}

std::string string_or_null(const std::optional<std::string>& text) {
  return text ? json_string(*text) : "null";
}

template <typename Number>
std::string number_or_null(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "null";
}

std::string rate_or_null(std::size_t part, std::size_t whole) {
  return whole > 0 ? fmt::format("{}", static_cast<double>(part) / static_cast<double>(whole)) : "null";
}

template <typename Items, typename Format>
std::string joined(const Items& items, const Format& format) {
  std::string out;
  for (const auto& item : items) out += (out.empty() ? "" : ",") + format(item);
  return out;
}

template <typename Items, typename Format>
std::string json_list(const Items& items, const Format& format) {
  return fmt::format("[{}]", joined(items, format));
}

std::string json_candidate(const Candidate& candidate) {
  return fmt::format(R"({{"route":{},"probability":{}}})", json_string(candidate.route),
                     candidate.probability);
}

std::string json_neighbour(const Neighbour& neighbour) {
  return fmt::format(R"({{"example":{},"text":{},"route":{},"similarity":{}}})",
                     number_or_null(neighbour.example), string_or_null(neighbour.text),
                     string_or_null(neighbour.route), neighbour.similarity);
}

std::string json_explanation(const Explanation& explanation) {
  return fmt::format(R"({{"nearest":{},"runner_up":{}}})", json_list(explanation.nearest, json_neighbour),
                     explanation.runner_up ? json_candidate(*explanation.runner_up) : "null");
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

}  // namespace

std::string_view to_string(Verdict verdict) {
  if (verdict == Verdict::kRouted) return "routed";
  return verdict == Verdict::kAmbiguous ? "ambiguous" : "out_of_scope";
}

std::string to_json(const Decision& decision) {
  std::string out =
      fmt::format(R"({{"route":{},"verdict":"{}","confidence":{},"in_scope":{},"candidates":{},)"
                  R"("tokens":{},"truncated":{},"layers":{},"router_version":{})",
                  string_or_null(decision.route), to_string(decision.verdict), decision.confidence,
                  decision.in_scope, json_list(decision.candidates, json_candidate), decision.tokens,
                  decision.truncated, decision.layers, json_string(decision.router_version));
  if (decision.excluded) out += R"(,"excluded":)" + json_string(*decision.excluded);
  if (decision.explanation) out += R"(,"explanation":)" + json_explanation(*decision.explanation);
  out += '}';
  return out;
}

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
  return out + '}';
}

}  // namespace turnout
