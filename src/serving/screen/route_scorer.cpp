#include "serving/screen/route_scorer.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/hash.h"
#include "inference/kernels/dispatch.h"
#include "routing/router/view.h"

namespace turnout::serving::screen {

std::uint64_t cache_key(std::string_view text, std::uint64_t salt) {
  static const std::uint64_t seed = std::uint64_t{std::random_device()()} << 32U | std::random_device()();
  return fast_hash(text, seed + salt);
}

float RouteScorer::Reading::probability(const std::vector<bool>& is_sought) const {
  float sum = 0;
  for (const auto& [route, share] : routes) sum += is_sought[route] ? share : 0;
  return sum;
}

RouteScorer::RouteScorer(Router router) : router_(std::move(router)), recipe_(routing::recipe_of(router_)) {
  recipe_.drops_courtesies = false;
}

std::vector<RouteScorer::Reading> RouteScorer::read(std::span<const std::string_view> texts) const {
  constexpr std::size_t kMaxRoutes = 16;
  constexpr float kNegligible = 0.002F;
  std::vector<Reading> readings(texts.size());
  std::vector<inference::Prompt> prompts;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (std::optional<Reading> known = readings_.find(cache_key(texts[i]))) {
      readings[i] = *std::move(known);
      continue;
    }
    routing::Reading tokens =
        routing::read_text(routing::model_of(router_)->model.tokenizer, recipe_, texts[i]);
    readings[i].is_truncated = tokens.truncated;
    if (tokens.empty) continue;
    prompts.push_back(std::move(tokens.prompt));
    places.push_back(i);
  }
  const routing::Classifier& classifier = routing::classifier_of(router_);
  const std::vector<routing::Classification> answers =
      classifier.classify(*classifier.loaded->backbone, prompts, {.keeps_probabilities = true});
  for (std::size_t i = 0; i < answers.size(); ++i) {
    Reading& reading = readings[places[i]];
    const std::vector<float>& shares = answers[i].probabilities;
    for (const std::size_t route : routing::best_routes(shares, kMaxRoutes)) {
      if (shares[route] >= kNegligible) reading.routes.emplace_back(route, shares[route]);
    }
    reading.is_exact_match = answers[i].is_exact_match && answers[i].prediction.in_scope >= 0.5F;
    readings_.put(cache_key(texts[places[i]]), reading);
  }
  return readings;
}

std::vector<std::vector<float>> RouteScorer::embed(std::span<const std::string_view> texts) const {
  if (texts.empty()) return {};
  const inference::Backbone& backbone = *routing::model_of(router_)->backbone;
  // Without spelling, a vector does not depend on the router's examples, and can outlast a correction.
  routing::InputRecipe recipe = recipe_;
  recipe.spelling = nullptr;
  const inference::Tokenizer& tokenizer = routing::model_of(router_)->model.tokenizer;
  std::vector<inference::Prompt> prompts;
  for (const std::string_view text : texts) {
    routing::Reading tokens = routing::read_text(tokenizer, recipe, text);
    prompts.push_back(tokens.empty ? routing::read_text(tokenizer, recipe, "0").prompt
                                   : std::move(tokens.prompt));
  }
  const std::vector<float> values =
      inference::extract_features(backbone, prompts, {{.layer = router_.info().layers}});
  const std::size_t width = backbone.shape().width(inference::Site::kHidden);
  std::vector<std::vector<float>> vectors;
  for (const float* row = values.data(); vectors.size() < texts.size(); row += width) {
    const float length = std::max(std::sqrt(inference::kernels::active().dot(row, row, width)), 1e-12F);
    for (float& value : vectors.emplace_back(row, row + width)) value /= length;
  }
  return vectors;
}

}  // namespace turnout::serving::screen
