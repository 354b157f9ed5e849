#include "routing/training/model_choice.h"

#include <utility>

#include "base/fail.h"
#include "inference/model/model.h"
#include "routing/heads/methods.h"
#include "routing/training/model_trial.h"
#include "routing/training/vocabulary_checks.h"

namespace turnout::routing {
namespace {

struct Alias {
  std::string_view name;
  std::string_view cost;
};
constexpr Alias kSmall{"small", "a query takes a fifth to an eighth as long as with --model accurate"};
constexpr Alias kAccurate{"accurate", "a query takes five to eight times as long as with --model small"};
constexpr Alias kMultilingual{"multilingual", "a query takes about twice as long as with --model small"};

class Chooser {
 public:
  Chooser(std::span<const Example> examples, const TrainOptions& options, const Runtime& runtime)
      : examples_(examples),
        options_(options),
        runtime_(runtime),
        set_(examples, options.routes, options.seed) {}

  ModelChoice choose() {
    // The two English models have the same words, so whichever is at hand can say what is not English.
    const bool opens_small =
        inference::is_cached(kSmall.name) || (options_.layers.has_value() && can_have(kSmall));
    if (!opens_small && !can_have(kAccurate)) return choice_of(kAccurate, "");
    const inference::Model model =
        inference::Model::open(opens_small ? kSmall.name : kAccurate.name, runtime_.progress);
    if (const auto foreign = foreign_rows(set_, options_, model.tokenizer))
      return choice_of(kMultilingual, *foreign);

    // Whoever cuts a model short wants it fast, and a layer of `accurate` costs four of `small`.
    if (options_.layers && opens_small && *options_.layers <= model.shape.layers)
      return choice_of(kSmall, "a limit on layers asks for speed");
    if (options_.layers && opens_small) return choice_of(kAccurate, "small has too few layers");
    if (!can_try_models(set_))
      return choice_of(kAccurate, "the examples are too few to show that small would do as well");
    if (!can_have(kAccurate) || !can_have(kSmall))
      return choice_of(kAccurate, "small is not in the cache, and cannot be downloaded to be tried");

    ModelTrial trial = try_models(examples_, set_, options_, runtime_);
    ModelChoice choice =
        choice_of(trial.shortfall ? kAccurate : kSmall,
                  trial.shortfall.value_or(
                      "it did as well as accurate on held-out examples, near misses and other wording"));
    choice.router = std::move(trial.router);
    return choice;
  }

 private:
  // After one failure the hub is asked no more, since each could take seconds.
  bool can_have(const Alias& alias) {
    if (inference::is_cached(alias.name)) return true;
    if (!hub_failure_) hub_failure_ = inference::why_unobtainable(alias.name);
    return !hub_failure_;
  }

  // Falls back on a model that is cached, if the wanted one cannot be had.
  ModelChoice choice_of(const Alias& wanted, std::string_view reason) {
    if (can_have(wanted)) {
      return {std::string(wanted.name),
              {fmt::format("chose {}: {}", wanted.name, reason), std::string(wanted.cost)}};
    }
    for (const Alias& other : {kAccurate, kSmall, kMultilingual}) {
      if (!inference::is_cached(other.name)) continue;
      return {std::string(other.name),
              {fmt::format("chose {}: it is in the cache, and {} is not and cannot be downloaded", other.name,
                           wanted.name),
               hub_failure_.value_or(""), std::string(other.cost)}};
    }
    fail("{}", hub_failure_.value_or(""));
  }

  std::span<const Example> examples_;
  const TrainOptions& options_;
  const Runtime& runtime_;
  const TrainingSet set_;
  std::optional<std::string> hub_failure_;
};

}  // namespace

bool leaves_model_open(const TrainOptions& options) {
  return options.model.empty() && options.method != kLlmMethod &&
         find_method(options.method, options.settings).default_model.empty();
}

ModelChoice choose_model(std::span<const Example> examples, const TrainOptions& options,
                         const Runtime& runtime) {
  return Chooser(examples, options, runtime).choose();
}

}  // namespace turnout::routing
