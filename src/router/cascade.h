// A router's stages, and their side of the exchange with a backbone.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "features/backbone.h"
#include "heads/head.h"
#include "policy/calibration.h"

namespace turnout {

struct Stage {
  std::shared_ptr<const Head> head;
  Calibration calibration;
  // A stage before the last answers when it would route with at least this confidence.
  float exit_confidence = 1;
};

// Receives the judgement of the stage that answered, once for each prompt, from any thread.
using OnAnswer = std::function<void(std::size_t prompt, const Stage& stage, const Judgement& judgement)>;

void run_cascade(const Backbone& backbone, std::span<const Stage> stages, std::span<const Prompt> prompts,
                 const OnAnswer& on_answer);

}  // namespace turnout
