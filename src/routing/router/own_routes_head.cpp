// The classifier of a request's own routes. The router's head scores those that it knows, descriptions score
// the rest, and each gives its routes odds against none.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/utf8.h"
#include "routing/format/route_details.h"
#include "routing/linalg/matrix.h"
#include "routing/router/llm_cards.h"
#include "routing/router/state.h"
#include "routing/router/unreadable.h"

namespace turnout::routing {
namespace {

// These weigh DescriptionSpace::matches(). They were fitted on lists of 1 to 60 tools or agents, of which
// none fitted a third of the requests or more.
constexpr float kSharpnessOfMatches = 6.5F;
constexpr float kOddsPerMatch = 2.2F;
constexpr float kOddsPerLogOfRoutes = 0.1F;
constexpr float kOddsWithoutMatch = -1.85F;

constexpr float kOddsOutOfScope = -1.1F;  // a chance of one in four
constexpr float kMinChance = 1e-4F;
constexpr std::size_t kDescriptionsExplained = 5;

float log_of_sum(std::span<const float> logs) {
  const float top = std::ranges::max(logs);
  float sum = 0;
  for (const float value : logs) sum += std::exp(value - top);
  return top + std::log(sum);
}

class OwnRoutesHead final : public Head {
 public:
  OwnRoutesHead(const Router::State& router, std::span<const OwnRoute> routes)
      : router_(router),
        routes_(routes),
        stage_(router.classifier.stages.back()),
        taps_(stage_.head->taps()) {
    std::vector<const RequestRoute*> unknown;
    for (std::size_t i = 0; i < routes.size(); ++i) {
      (routes[i].is_known ? known_ : described_).push_back(i);
      if (!routes[i].is_known) unknown.push_back(routes[i].given);
    }
    if (unknown.empty()) return;
    space_ = router.own_routes->space(router);
    vectors_ = space_->vectors_of(unknown);
    if (taps_.back() != space_->tap()) taps_.push_back(space_->tap());
  }

  std::string_view kind() const override { return "own-routes"; }
  const std::vector<Tap>& taps() const override { return taps_; }
  // It lasts for one call, and is never saved.
  TensorMap tensors() const override { return {}; }
  std::size_t parameters() const override { return 0; }

  Scores score(const Features& features) const override {
    const inference::ModelShape& shape = router_.classifier.loaded->model.shape;
    Features for_router = features;
    for_router.values = features.values.first(feature_size(shape, stage_.head->taps()));
    // The router tells whether the text declines, whatever it is about.
    const Scores of_router = stage_.head->score(for_router);
    Scores scores{.routes = std::vector<float>(routes_.size()),
                  .stance = of_router.stance,
                  .declining = of_router.declining};
    const Prediction own = prediction_of(stage_.calibration, of_router);
    if (!known_.empty()) score_known(of_router, own, scores);
    if (space_) score_described(features.values.last(shape.width(Site::kHidden)), scores);
    scores.scope = log_of_sum(scores.routes);
    scores.scope_evidence = {std::min(scores.scope, most_odds_for(routes_[best_route(scores)], own))};
    return scores;
  }

 private:
  // Among fewer rivals any route is more confident. So a guarded one that the router itself would hold back
  // gets too low a chance to pass its guard here.
  float most_odds_for(const OwnRoute& route, const Prediction& own) const {
    constexpr float kHighestFailing = 0.94F;
    const Thresholds& thresholds = router_.classifier.thresholds;
    if (!route.is_known || thresholds.route_confidence[route.namesake] == 0) return INFINITY;
    if (own.route == route.namesake && verdict_of(thresholds, own) == Verdict::kRouted) return INFINITY;
    const float chance = kHighestFailing * thresholds.route_confidence[route.namesake];
    return std::log(chance / (1 - chance));
  }

  // A route of the router's that the request lacks counts as none.
  void score_known(const Scores& of_router, const Prediction& own, Scores& scores) const {
    Classification answer{.prediction = own, .nearest = of_router.nearest};
    discount_opaque_examples(router_.examples, answer);
    const Prediction& best = answer.prediction;
    const bool weighs_near_misses = !stage_.calibration.certainty_weights.empty() && best.in_scope > 0;
    const float chance = weighs_near_misses ? 1 - best.near_miss : best.in_scope;
    const std::vector<float> probabilities = probabilities_of(stage_.calibration, of_router, best);
    float none = 1;
    for (const std::size_t i : known_) none -= chance * probabilities[routes_[i].namesake];
    for (const std::size_t i : known_) {
      scores.routes[i] = std::log(std::max(chance, kMinChance) / std::max(none, kMinChance)) +
                         std::log(std::max(probabilities[routes_[i].namesake], 1e-30F));
    }
  }

  void score_described(std::span<const float> mean, Scores& scores) const {
    std::vector<float> matches = space_->matches(mean, vectors_);
    for (const std::size_t i : best_routes(matches, kDescriptionsExplained))
      scores.nearest.push_back({described_[i], space_->cosine_of(matches[i])});
    const float odds_of_any = kOddsPerMatch * std::ranges::max(matches) + kOddsWithoutMatch +
                              kOddsPerLogOfRoutes * std::log(static_cast<float>(matches.size()));
    for (float& match : matches) match *= kSharpnessOfMatches;
    const float total = log_of_sum(matches);
    for (std::size_t i = 0; i < matches.size(); ++i)
      scores.routes[described_[i]] = odds_of_any + matches[i] - total;
  }

  const Router::State& router_;
  std::span<const OwnRoute> routes_;
  const Stage& stage_;
  std::vector<Tap> taps_;
  std::vector<std::size_t> known_;  // places among the routes
  std::vector<std::size_t> described_;
  std::shared_ptr<const DescriptionSpace> space_;  // null if all are known
  std::vector<DescriptionSpace::Vector> vectors_;
};

// A row for each route, for a judge and for explanations.
ExampleStore descriptions_of(const Router::State& state, std::span<const OwnRoute> routes) {
  const CardMaker cards(state.examples, state.info.routes);
  std::vector<Request> texts;
  texts.reserve(routes.size());
  std::vector<ExampleStore::NewRow> rows;
  for (const auto& [given, namesake, is_known] : routes) {
    std::string text(utf8_prefix(given->description, kMaxDescriptionBytes));
    if (text.empty() && is_known) {
      const RouteCard card = cards.card(namesake);
      text = card.examples.empty() ? card.description : fmt::format("{}", fmt::join(card.examples, "; "));
    }
    texts.emplace_back(text.empty() ? spelled_out(given->name) : text);
    rows.push_back({&texts.back(), rows.size(), Origin::kDescription});
  }
  return {rows, indices(rows.size())};
}

}  // namespace

Router::State ClassifierMethod::among(const Router::State& state, std::span<const OwnRoute> routes,
                                      const RouteOptions& options) const {
  const bool knows_some = std::ranges::any_of(routes, &OwnRoute::is_known);
  Router::State made;
  made.info = info_among(state.info, routes);
  made.recipe = state.recipe;
  for (const OwnRoute& route : routes) made.is_only_described.push_back(!route.is_known);
  if (!knows_some) {
    // These suit the examples of other routes.
    made.recipe.spelling = nullptr;
    made.recipe.reads_history = false;
  }
  if (options.explain || options.judge != LlmEndpoint()) made.examples = descriptions_of(state, routes);
  const Calibration calibration{
      .scope_floor = 0, .scope_slope = 2, .scope_midpoint = kOddsOutOfScope, .certainty_weights = {1, 0}};
  const float least = knows_some || state.info.budget ? state.classifier.thresholds.certainty : 0;
  made.classifier = {state.classifier.loaded,
                     {{std::make_shared<const OwnRoutesHead>(state, routes), calibration}},
                     {std::max(least, 0.5F), min_confidences(made.info.details)}};
  return made;
}

}  // namespace turnout::routing
