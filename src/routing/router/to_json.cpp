// Formatted directly rather than through a JSON tree: a decision must cost microseconds, and floats keep
// their shortest form.
#include <fmt/core.h>

#include <array>
#include <optional>
#include <string>

#include "base/json_string.h"
#include "turnout/decision.h"

namespace turnout {
namespace {

std::string string_or_null(const std::optional<std::string>& text) {
  return text ? json_string(*text) : "null";
}

template <typename Number>
std::string number_or_null(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "null";
}

template <typename Items, typename Format>
std::string json_list(const Items& items, const Format& format) {
  std::string out = "[";
  for (const auto& item : items) out += (out.size() > 1 ? "," : "") + format(item);
  out += ']';
  return out;
}

std::string json_candidate(const Candidate& candidate) {
  if (candidate.quality) {
    return fmt::format(R"({{"route":{},"probability":{},"quality":{},"cost":{}}})",
                       json_string(candidate.route), candidate.probability, *candidate.quality,
                       number_or_null(candidate.cost));
  }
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

std::string json_intent(const Intent& intent) {
  return fmt::format(R"({{"route":{},"certainty":{},"confidence":{},"text":{}}})", json_string(intent.route),
                     intent.certainty, intent.confidence, json_string(intent.text));
}

std::string json_judgement(const Judgement& judgement) {
  return fmt::format(R"({{"outcome":"{}"{}}})", to_string(judgement.outcome),
                     judgement.error.empty() ? "" : R"(,"error":)" + json_string(judgement.error));
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  if (verdict == Verdict::kRouted) return "routed";
  return verdict == Verdict::kAmbiguous ? "ambiguous" : "out_of_scope";
}

std::string_view to_string(Doubt doubt) {
  constexpr std::array kNames{"no_route",  "other_route",  "may_decline", "min_confidence",
                              "near_miss", "error_budget", "withheld"};
  return kNames.at(static_cast<std::size_t>(doubt));
}

std::string_view to_string(Basis basis) {
  constexpr std::array kNames{"last_turn", "conversation", "current_route"};
  return kNames.at(static_cast<std::size_t>(basis));
}

std::string_view to_string(Judgement::Outcome outcome) {
  constexpr std::array kNames{"chose", "abstained", "guarded", "failed"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::string to_json(const Decision& decision) {
  std::string out =
      fmt::format(R"({{"route":{},"verdict":"{}","certainty":{},"confidence":{},"in_scope":{},)"
                  R"("candidates":{},"tokens":{},"truncated":{},"layers":{},"router_version":{})",
                  string_or_null(decision.route), to_string(decision.verdict), decision.certainty,
                  decision.confidence, decision.in_scope, json_list(decision.candidates, json_candidate),
                  decision.tokens, decision.truncated, decision.layers, json_string(decision.router_version));
  if (decision.doubt) out += fmt::format(R"(,"doubt":"{}")", to_string(*decision.doubt));
  if (decision.declined) out += R"(,"declined":)" + json_string(*decision.declined);
  if (decision.parent)
    out += fmt::format(R"(,"parent":{},"parent_confidence":{})", json_string(*decision.parent),
                       decision.parent_confidence);
  if (!decision.target.empty()) out += R"(,"target":)" + json_string(decision.target);
  if (!decision.metadata.empty()) out += R"(,"metadata":)" + decision.metadata;
  if (decision.basis != Basis::kLastTurn) out += fmt::format(R"(,"basis":"{}")", to_string(decision.basis));
  if (decision.intents) out += R"(,"intents":)" + json_list(*decision.intents, json_intent);
  if (decision.excluded) out += R"(,"excluded":)" + json_string(*decision.excluded);
  if (decision.explanation) out += R"(,"explanation":)" + json_explanation(*decision.explanation);
  if (decision.judge) out += R"(,"judge":)" + json_judgement(*decision.judge);
  if (const auto& usage = decision.usage)
    out += fmt::format(R"(,"usage":{{"input_tokens":{},"output_tokens":{}}})", usage->input, usage->output);
  out += '}';
  return out;
}

}  // namespace turnout
