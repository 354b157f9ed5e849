#include "router/cascade.h"

namespace turnout {
namespace {

class Exchange final : public TapConsumer {
 public:
  Exchange(std::span<const Stage> stages, const Thresholds& thresholds, const OnAnswer& on_answer)
      : stages_(stages), thresholds_(thresholds), on_answer_(on_answer) {
    for (const Stage& stage : stages) taps_.push_back(stage.head->taps());
  }

  const TapStages& stages() const override { return taps_; }

  Reply offer(std::size_t prompt, std::size_t index, const Features& features) override {
    const Stage& stage = stages_[index];
    const Scores scores = stage.head->score(features);
    const Opinion opinion = opinion_of(stage.calibration, scores);
    if (index + 1 < stages_.size() && !leaves_early(stage.exit_score, thresholds_, opinion))
      return Reply::kMore;
    on_answer_(prompt, stage, scores, opinion);
    return Reply::kDecided;
  }

 private:
  std::span<const Stage> stages_;
  const Thresholds& thresholds_;
  const OnAnswer& on_answer_;
  TapStages taps_;
};

}  // namespace

void run_cascade(const Backbone& backbone, std::span<const Stage> stages, const Thresholds& thresholds,
                 std::span<const Prompt> prompts, const OnAnswer& on_answer) {
  Exchange exchange(stages, thresholds, on_answer);
  backbone.run(prompts, exchange);
}

}  // namespace turnout
