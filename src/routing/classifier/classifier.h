// The middle of routing: prompts in, calibrated predictions out. It knows no strings, and routes are indices.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "inference/model/loaded_model.h"
#include "routing/heads/head.h"
#include "routing/policy/verdicts.h"

namespace turnout::routing {

struct Stage {
  std::shared_ptr<const Head> head;
  Calibration calibration{};
  float exit_score = 0;  // the scope score from which a stage before the last answers
};

// What a caller wants to know of each prompt.
struct Query {
  std::size_t top_k = 1;
  bool early_exit = true;
  std::vector<bool> excluded{};  // by route; empty if none is
  bool keeps_probabilities = false;
  // The routes that make up a group with a prompt's best one, or none. It is called from several threads.
  std::function<std::vector<std::size_t>(std::size_t route, Verdict verdict)> group_of{};

  bool permits(std::size_t route) const { return excluded.empty() || !excluded[route]; }
};

struct RankedRoute {
  std::size_t route;
  float probability;
};

// The answer of the stage that a prompt stopped at.
struct Classification {
  Prediction prediction{};  // its route is the best of all, permitted or not
  // A prompt that is sure to belong to an excluded route belongs to none of the others, so is out of scope.
  Verdict verdict = Verdict::kOutOfScope;
  Doubt doubt = Doubt::kOtherRoute;  // about the best permitted route, if the verdict is kAmbiguous
  bool is_excluded = false;
  bool is_exact_match = false;
  bool is_declined = false;  // the prompt declines its best route, and so is out of scope
  int layers = 0;
  // The best top_k of the permitted routes. Excluding some routes leaves the others' probabilities unchanged.
  std::vector<RankedRoute> ranked{};
  std::optional<RankedRoute> runner_up{};  // the best permitted route other than the prediction's
  // The chance that a route of the best one's group is right. Set if the prompt is routed, or that is high.
  std::optional<float> group_probability{};
  std::vector<NearRow> nearest{};
  std::vector<float> probabilities{};  // by route, if the query keeps them
};

// A model, the cascade of stages that read it, and their thresholds. Copies share the model and the heads.
// Any number of threads may classify at once.
struct Classifier {
  std::shared_ptr<const inference::LoadedModel> loaded;
  std::vector<Stage> stages;
  Thresholds thresholds;

  // Those that a prompt goes through, until one answers. The last always does.
  std::span<const Stage> stages_for(const Query& query) const;

  // `backbone` is the model's engine, or something that stands in for it.
  std::vector<Classification> classify(const inference::Backbone& backbone,
                                       std::span<const inference::Prompt> prompts, const Query& query) const;
  // One step of that, for whoever runs the model. `index` counts among stages_for(). Returns nothing if the
  // stage leaves the prompt to the next.
  std::optional<Classification> try_stage(std::size_t index, const inference::Features& features,
                                          const Query& query) const;
};

// For a prompt with no text: it is out of scope, and all routes are as likely.
Classification classify_nothing(std::size_t routes, const Query& query);
// For a route that is known without the model, and so has no rivals.
Classification classify_as(std::size_t route);

}  // namespace turnout::routing
