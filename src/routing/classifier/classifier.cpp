#include "routing/classifier/classifier.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace turnout::routing {
namespace {

// The classifier's side of the exchange with a backbone, which offers each stage's features as it has them.
class Cascade final : public inference::TapConsumer {
 public:
  Cascade(const Classifier& classifier, const Query& query, std::span<Classification> answers)
      : classifier_(classifier), query_(query), answers_(answers) {
    for (const Stage& stage : classifier.stages_for(query)) taps_.push_back(stage.head->taps());
  }

  const inference::TapStages& stages() const override { return taps_; }

  Reply offer(std::size_t prompt, std::size_t index, const inference::Features& features) override {
    std::optional<Classification> answer = classifier_.try_stage(index, features, query_);
    if (!answer) return Reply::kMore;
    answers_[prompt] = *std::move(answer);
    return Reply::kDecided;
  }

 private:
  const Classifier& classifier_;
  const Query& query_;
  std::span<Classification> answers_;
  inference::TapStages taps_;
};

// Routes are ranked by score, since small probabilities round to ties.
void rank(std::vector<float> scores, std::span<const float> probabilities, const Query& query,
          Classification& answer) {
  for (std::size_t route = 0; route < query.excluded.size(); ++route) {
    if (query.excluded[route]) scores[route] = -std::numeric_limits<float>::infinity();
  }
  const std::vector<std::size_t> best = best_routes(scores, std::max<std::size_t>(query.top_k, 2));
  answer.ranked.reserve(best.size());
  for (const std::size_t route : best) {
    if (!query.permits(route)) break;
    const RankedRoute ranked{route, probabilities[route]};
    if (answer.ranked.size() < query.top_k) answer.ranked.push_back(ranked);
    if (!answer.runner_up && route != answer.prediction.route) answer.runner_up = ranked;
  }
}

// A prompt that is ambiguous among the routes of one group can still be sure of the group.
std::optional<float> group_probability(const Stage& stage, const Thresholds& thresholds, const Scores& scores,
                                       const Classification& answer, const Query& query) {
  constexpr float kSureOfGroup = 0.85F;
  if (!query.group_of || answer.verdict == Verdict::kOutOfScope || answer.is_excluded) return std::nullopt;
  const std::vector<std::size_t> group = query.group_of(answer.prediction.route, answer.verdict);
  if (group.empty()) return std::nullopt;
  const float total = chance_among(stage.calibration, scores, answer.prediction, group);
  const Prediction& best = answer.prediction;
  const bool is_sure =
      total >= std::max(kSureOfGroup, thresholds.confidence) && best.in_scope >= thresholds.in_scope &&
      total * best.certainty >= thresholds.certainty * best.confidence && best.stance == Stance::kAsks;
  return answer.verdict == Verdict::kRouted || is_sure ? std::optional(total) : std::nullopt;
}

}  // namespace

std::span<const Stage> Classifier::stages_for(const Query& query) const {
  return std::span(stages).last(query.early_exit ? stages.size() : 1);
}

std::vector<Classification> Classifier::classify(const inference::Backbone& backbone,
                                                 std::span<const inference::Prompt> prompts,
                                                 const Query& query) const {
  std::vector<Classification> answers(prompts.size());
  if (prompts.empty()) return answers;
  Cascade cascade(*this, query, answers);
  backbone.run(prompts, cascade);
  return answers;
}

std::optional<Classification> Classifier::try_stage(std::size_t index, const inference::Features& features,
                                                    const Query& query) const {
  const Stage& stage = stages_for(query)[index];
  Scores scores = stage.head->score(features);
  const Prediction prediction = prediction_of(stage.calibration, scores);
  if (&stage != &stages.back() && !leaves_early(stage.exit_score, thresholds, prediction))
    return std::nullopt;

  Classification answer{.prediction = prediction,
                        .verdict = verdict_of(thresholds, prediction),
                        .is_excluded = !query.permits(prediction.route),
                        .is_exact_match = scores.is_exact_match,
                        .is_declined = prediction.stance == Stance::kDeclines,
                        .layers = inference::deepest_layer(stage.head->taps())};
  if (answer.is_excluded && answer.verdict == Verdict::kRouted) answer.verdict = Verdict::kOutOfScope;
  if (!answer.is_excluded) answer.doubt = doubt_of(thresholds, prediction).value_or(answer.doubt);
  answer.group_probability = group_probability(stage, thresholds, scores, answer, query);
  std::vector<float> probabilities = probabilities_of(stage.calibration, scores, prediction);
  rank(std::move(scores.routes), probabilities, query, answer);
  answer.nearest = std::move(scores.nearest);
  if (query.keeps_probabilities) answer.probabilities = std::move(probabilities);
  return answer;
}

Classification classify_nothing(std::size_t routes, const Query& query) {
  const std::vector<float> even(routes, 1 / static_cast<float>(routes));
  Classification answer;
  rank(even, even, query, answer);
  return answer;
}

Classification classify_as(std::size_t route) {
  return {.prediction = {.route = route, .confidence = 1, .in_scope = 1, .certainty = 1},
          .verdict = Verdict::kRouted,
          .ranked = {{route, 1}}};
}

}  // namespace turnout::routing
