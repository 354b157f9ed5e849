#include "routing/classifier/cascade.h"

namespace turnout::routing {
namespace {

class Exchange final : public inference::TapConsumer {
 public:
  Exchange(std::span<const Stage> stages, const Thresholds& thresholds, const OnAnswer& on_answer)
      : stages_(stages), thresholds_(thresholds), on_answer_(on_answer) {
    for (const Stage& stage : stages) taps_.push_back(stage.head->taps());
  }

  const inference::TapStages& stages() const override { return taps_; }

  Reply offer(std::size_t prompt, std::size_t index, const inference::Features& features) override {
    return offer_stage(stages_, thresholds_, prompt, index, features, on_answer_) ? Reply::kDecided
                                                                                  : Reply::kMore;
  }

 private:
  std::span<const Stage> stages_;
  const Thresholds& thresholds_;
  const OnAnswer& on_answer_;
  inference::TapStages taps_;
};

}  // namespace

bool offer_stage(std::span<const Stage> stages, const Thresholds& thresholds, std::size_t prompt,
                 std::size_t index, const inference::Features& features, const OnAnswer& on_answer) {
  const Stage& stage = stages[index];
  const Scores scores = stage.head->score(features);
  const Prediction prediction = prediction_of(stage.calibration, scores);
  if (index + 1 < stages.size() && !leaves_early(stage.exit_score, thresholds, prediction)) return false;
  on_answer(prompt, stage, scores, prediction);
  return true;
}

void run_cascade(const inference::Backbone& backbone, std::span<const Stage> stages,
                 const Thresholds& thresholds, std::span<const inference::Prompt> prompts,
                 const OnAnswer& on_answer) {
  Exchange exchange(stages, thresholds, on_answer);
  backbone.run(prompts, exchange);
}

}  // namespace turnout::routing
