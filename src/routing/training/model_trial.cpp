#include "routing/training/model_trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "routing/heads/head.h"
#include "routing/policy/metrics.h"
#include "routing/router/view.h"
#include "routing/text/recipe.h"
#include "routing/text/splitting.h"

namespace turnout::routing {
namespace {

// With fewer, chance moves the gap between two models by more than the gap itself.
constexpr std::size_t kMinTrialRows = 1000;
// With fewer, the model's own knowledge of words decides, and `accurate` has more.
constexpr std::size_t kMinTrialRowsPerRoute = 20;
// Up to here both models are trained on everything, which adds the cost of `small` alone, since the winner is
// kept. Past it, a sample with both costs less.
constexpr std::size_t kMaxRowsTriedWhole = 20000;
constexpr std::size_t kTrialSampleRows = 4000;

// How far `small` may fall behind. Each is about what chance alone does to that gap.
constexpr double kAccuracyTolerance = 0.005;
constexpr double kBalancedTolerance = 0.01;
constexpr double kRewordedTolerance = 0.04;

using ExampleLists = std::vector<std::vector<const Example*>>;

// Each route's examples without their near copies, in an order that depends on their texts alone. So do the
// routes, of which the larger tend to come first.
ExampleLists distinct_examples(const TrainingSet& set) {
  ExampleLists lists;
  std::vector<std::size_t> places(set.routes.size(), SIZE_MAX);
  std::set<std::size_t> groups;
  for (const TrainingSet::Row& row : set.rows) {
    if (row.origin != Origin::kExample || row.route == kNoRoute || !groups.insert(row.group).second) continue;
    if (places[row.route] == SIZE_MAX) {
      places[row.route] = lists.size();
      lists.emplace_back();
    }
    lists[places[row.route]].push_back(row.example);
  }
  return lists;
}

// Short words are mostly grammar, which every wording shares.
std::set<std::string> long_words_of(const Example& example) {
  constexpr std::size_t kMinLetters = 4;
  constexpr std::size_t kBytesRead = 1000;
  std::set<std::string> words;
  for_each_word(utf8_prefix(text_of(example.request), kBytesRead), is_letter_byte,
                [&](std::string_view word) {
                  if (word.size() >= kMinLetters) words.insert(ascii_lowercase(word));
                });
  return words;
}

// The mean of routed right and stopped, so that a router gains nothing by its thresholds alone.
double balanced_share(const RoutingCounts& with_route, const RoutingCounts& without) {
  return (share_of(with_route.routed_right, with_route.examples).value_or(0) + 1 -
          share_of(without.negatives_routed, without.negatives).value_or(0)) /
         2;
}

std::optional<std::string> gap_on(std::string_view what, double small, double accurate, double tolerance) {
  if (small >= accurate - tolerance) return std::nullopt;
  return fmt::format("small did worse {} ({:.1f}% against {:.1f}%)", what, 100 * small, 100 * accurate);
}

Router train_with(std::string_view model, std::span<const Example> examples, TrainOptions options,
                  Runtime runtime) {
  options.model = model;
  if (runtime.progress) {
    runtime.progress = [model, report = runtime.progress](Progress progress) {
      const std::string task = fmt::format("{} with {}", progress.task, model);
      if (progress.unit == Progress::Unit::kItems) progress.task = task;
      report(progress);
    };
  }
  return Router::train(examples, options, runtime);
}

// Leaves out what the options say of routes that `sample` lacks, and bounds the validation examples.
TrainOptions options_for_sample(TrainOptions options, std::span<const Example> sample) {
  std::set<std::optional<std::string>> routes{std::nullopt};
  for (const Example& example : sample) routes.insert(example.route);
  std::erase_if(options.routes, [&](const RouteDetails& route) { return !routes.contains(route.name); });
  std::erase_if(options.validation, [&](const Example& example) { return !routes.contains(example.route); });
  std::ranges::sort(options.validation, {}, [](const Example& example) {
    return std::pair(shuffle_key(example.request), example.route);
  });
  if (options.validation.size() > kTrialSampleRows) options.validation.resize(kTrialSampleRows);
  return options;
}

// Held-out examples share their authors' habits with the rest, and new users do not. So each model is taught
// a fifth of the examples, and asked those that have the fewest words in common with them.
std::optional<std::string> shortfall_on_rewording(const TrainingSet& set, const TrainOptions& given,
                                                  const Runtime& runtime) {
  constexpr std::size_t kMinAsked = 100;
  const Rewording rewording = rewording_of(set);
  if (rewording.asked.size() < kMinAsked) return "the examples cannot show how small does on other wording";
  const TrainOptions options{.max_tokens = given.max_tokens,
                             .settings = given.settings,
                             .precision = given.precision,
                             .harness_tags = given.harness_tags};
  const auto accuracy_with = [&](std::string_view model) {
    const Router router = train_with(model, rewording.taught, options, runtime);
    const std::vector<Decision> decisions =
        route_all(router, rewording.asked, {.top_k = 1}, runtime.progress);
    std::size_t right = 0;
    for (std::size_t i = 0; i < decisions.size(); ++i) {
      const std::vector<Candidate>& candidates = decisions[i].candidates;
      right += !candidates.empty() && candidates[0].route == rewording.asked[i].route ? 1 : 0;
    }
    return share_of(right, decisions.size()).value_or(0);
  };
  const double small = accuracy_with("small");
  return gap_on("on examples in other words", small, accuracy_with("accurate"), kRewordedTolerance);
}

}  // namespace

bool can_try_models(const TrainingSet& set) {
  const ExampleLists lists = distinct_examples(set);
  std::size_t rows = 0;
  for (const auto& list : lists) rows += list.size();
  const auto ample =
      std::ranges::count_if(lists, [](const auto& list) { return list.size() >= kMinTrialRowsPerRoute; });
  return rows >= kMinTrialRows && ample >= 2 && 2 * ample >= std::ssize(set.routes);
}

std::optional<std::string> shortfall_of(const RouterInfo& small, const RouterInfo& accurate) {
  if (auto gap = gap_on("on held-out examples", small.held_out_accuracy, accurate.held_out_accuracy,
                        kAccuracyTolerance))
    return gap;
  if (auto gap = gap_on("on the validation examples", small.validation_accuracy, accurate.validation_accuracy,
                        kAccuracyTolerance))
    return gap;
  const auto on_validation = [](const RouterInfo& info) {
    return balanced_share(info.validation_routing, info.validation_routing);
  };
  const bool validation_has_both =
      small.validation_routing.examples > 0 && small.validation_routing.negatives > 0;
  if (validation_has_both) {
    if (auto gap = gap_on("at telling the validation examples of no route from the others",
                          on_validation(small), on_validation(accurate), kBalancedTolerance))
      return gap;
  }
  if (small.near_miss_routing.negatives == 0) return "the examples cannot show how small does on near misses";
  const auto on_near_misses = [](const RouterInfo& info) {
    return balanced_share(info.held_out_routing, info.near_miss_routing);
  };
  return gap_on("at telling near misses from examples", on_near_misses(small), on_near_misses(accurate),
                kBalancedTolerance);
}

Rewording rewording_of(const TrainingSet& set) {
  constexpr std::size_t kMinTaughtPerRoute = 5;
  constexpr std::size_t kTaughtOneIn = 5;
  constexpr std::size_t kMaxTaught = 2000;
  constexpr std::size_t kMaxRoutes = 100;
  constexpr std::size_t kMaxAsked = 500;
  constexpr std::size_t kAskedOneIn = 4;  // of those that are considered
  ExampleLists lists = distinct_examples(set);
  std::erase_if(lists, [](const auto& list) { return list.size() < kMinTaughtPerRoute + kAskedOneIn; });
  if (lists.size() > kMaxRoutes) lists.resize(kMaxRoutes);
  Rewording rewording;
  for (const std::span<const Example* const> list : lists) {
    const std::size_t taught =
        std::clamp(list.size() / kTaughtOneIn, kMinTaughtPerRoute, kMaxTaught / lists.size());
    std::set<std::string> known;
    for (const Example* example : list.first(taught)) {
      rewording.taught.push_back({example->request, example->route});
      known.merge(long_words_of(*example));
    }
    const std::size_t considered = std::min(list.size() - taught, kMaxAsked / lists.size() * kAskedOneIn);
    std::vector<std::pair<double, std::size_t>> overlaps;
    for (std::size_t i = taught; i < taught + considered; ++i) {
      const std::set<std::string> words = long_words_of(*list[i]);
      const auto shared =
          std::ranges::count_if(words, [&](const std::string& word) { return known.contains(word); });
      overlaps.emplace_back(share_of(shared, words.size() + 1).value_or(0), i);
    }
    std::ranges::sort(overlaps);
    for (const auto& [overlap, i] : std::span(overlaps).first(considered / kAskedOneIn))
      rewording.asked.push_back(*list[i]);
  }
  return rewording;
}

std::vector<Example> trial_sample(const TrainingSet& set) {
  const ExampleLists lists = distinct_examples(set);
  const std::size_t per_route = std::max(2 * kMinTrialRowsPerRoute, kTrialSampleRows / lists.size());
  std::vector<Example> sample;
  for (std::size_t route = 0; route < lists.size() && sample.size() < kTrialSampleRows; ++route) {
    for (const Example* example : std::span(lists[route]).first(std::min(per_route, lists[route].size())))
      sample.push_back(*example);
  }
  return sample;
}

ModelTrial try_models(std::span<const Example> examples, const TrainingSet& set, const TrainOptions& options,
                      const Runtime& runtime) {
  const bool is_whole = examples.size() <= kMaxRowsTriedWhole;
  const std::vector<Example> sample = is_whole ? std::vector<Example>() : trial_sample(set);
  const TrainOptions trial_options = is_whole ? options : options_for_sample(options, sample);
  if (!is_whole) examples = sample;
  const Router small = train_with("small", examples, trial_options, runtime);
  const Router accurate = train_with("accurate", examples, trial_options, runtime);

  ModelTrial trial{shortfall_of(small.info(), accurate.info()), std::nullopt};
  if (!trial.shortfall) trial.shortfall = shortfall_on_rewording(set, options, runtime);
  if (is_whole) trial.router = trial.shortfall ? accurate : small;
  return trial;
}

}  // namespace turnout::routing
