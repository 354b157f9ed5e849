#include "router/cascade.h"

namespace turnout {
namespace {

class Exchange final : public TapConsumer {
 public:
  Exchange(std::span<const Stage> stages, const OnAnswer& on_answer)
      : stages_(stages), on_answer_(on_answer) {
    for (const Stage& stage : stages) taps_.push_back(stage.head->taps());
  }

  const TapStages& stages() const override { return taps_; }

  Reply offer(std::size_t prompt, std::size_t index, const Features& features) override {
    const Stage& stage = stages_[index];
    const Judgement judgement = judge(stage.calibration, stage.head->score(features));
    const bool sure = judgement.verdict == Verdict::kRouted && judgement.confidence >= stage.exit_confidence;
    if (!sure && index + 1 < stages_.size()) return Reply::kMore;
    on_answer_(prompt, stage, judgement);
    return Reply::kDecided;
  }

 private:
  std::span<const Stage> stages_;
  const OnAnswer& on_answer_;
  TapStages taps_;
};

}  // namespace

void run_cascade(const Backbone& backbone, std::span<const Stage> stages, std::span<const Prompt> prompts,
                 const OnAnswer& on_answer) {
  Exchange exchange(stages, on_answer);
  backbone.run(prompts, exchange);
}

}  // namespace turnout
