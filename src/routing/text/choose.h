// The last step of routing: one answer from the predictions for a plan's views. Every rule by which one view
// overrules another is here. docs/methods.md explains them to users.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "routing/text/plan.h"
#include "turnout/decision.h"

namespace turnout::routing {

// What the answer to a view would be if it showed no sign of declining.
struct AsRequest {
  Verdict verdict;
  float certainty;
  Doubt doubt;
};

// What the rules need to know of the classifier's answer to one view.
struct ViewPrediction {
  Verdict verdict = Verdict::kOutOfScope;
  std::size_t route = 0;  // the best of those that the call permits
  float confidence = 0;
  float in_scope = 0;
  float certainty = 0;
  // The cosine to the examples, if the method has one. Unlike a probability it does not saturate.
  std::optional<float> similarity{};
  bool is_guarded = false;            // the route has a min_confidence
  bool is_excluded = false;           // a route that the call does not permit scored higher
  bool is_exact_match = false;        // the prompt is one that was learned
  bool is_like_conversation = false;  // its nearest example has earlier turns
  int tokens = 0;
  bool truncated = false;
  int layers = 0;
  std::optional<std::size_t> declined{};  // the route that the text does not want; it is then out of scope
  Doubt doubt = Doubt::kOtherRoute;       // the classifier's, if it found the text ambiguous
  std::optional<AsRequest> as_request{};  // if there is a sign of declining

  // Whether the user may not want the route, which no judge, parent or guess may then bring back.
  bool is_withheld() const { return verdict == Verdict::kAmbiguous && certainty <= 0; }
};

// A route that the last turn asks for, and the part of it that does.
struct ChosenIntent {
  std::size_t route;
  float confidence;
  std::string_view text;
  float certainty;
};

struct Choice {
  ViewPrediction prediction;          // that of `view`, as the rules have left it
  std::optional<std::size_t> view{};  // none if the current route is kept
  Basis basis = Basis::kLastTurn;
  std::optional<Need> need{};  // views that the plan has yet to add, and that may overrule it
  std::optional<std::vector<ChosenIntent>> intents{};  // if the plan is for `multi`

  bool needs_judge() const { return prediction.verdict == Verdict::kAmbiguous && !prediction.is_withheld(); }
};

// The candidate that a judge picked, and the classifier's probability for it.
struct JudgeChoice {
  std::size_t route;
  float confidence;
};

// `predictions` has one for each of the plan's views. While the choice has a need, extend the plan and choose
// again; if the plan cannot meet it, the choice stands. If it then needs a judge and one picks a route,
// choose once more with that. The choice refers to the plan's texts.
Choice choose(const Plan& plan, std::span<const ViewPrediction> predictions,
              std::optional<JudgeChoice> judged = {});

// To stay with a conversation's route, whatever its last turn says.
Choice choose_current_route(std::size_t route);

}  // namespace turnout::routing
