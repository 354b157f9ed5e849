// A router's stages, and their side of the exchange with a backbone.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "inference/backbone/backbone.h"
#include "routing/heads/head.h"
#include "routing/policy/verdicts.h"

namespace turnout::routing {

struct Stage {
  std::shared_ptr<const Head> head;
  Calibration calibration{};
  float exit_score = 0;  // the scope score from which a stage before the last answers
};

// Receives the view of the stage that answered, once for each prompt, from any thread.
using OnAnswer = std::function<void(std::size_t prompt, const Stage&, const Scores&, const Prediction&)>;

// Shows one stage a prompt's features, and returns whether it answered.
bool offer_stage(std::span<const Stage> stages, const Thresholds& thresholds, std::size_t prompt,
                 std::size_t index, const inference::Features& features, const OnAnswer& on_answer);

void run_cascade(const inference::Backbone& backbone, std::span<const Stage> stages,
                 const Thresholds& thresholds, std::span<const inference::Prompt> prompts,
                 const OnAnswer& on_answer);

}  // namespace turnout::routing
