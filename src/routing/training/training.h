#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "inference/backbone/feature_stream.h"
#include "inference/model/loaded_model.h"
#include "routing/heads/methods.h"
#include "routing/text/recipe.h"
#include "routing/training/training_set.h"

namespace turnout::routing {

// The training of one router, in steps, so that several can go through the examples together.
class Training {
 public:
  using OpenModel = std::function<std::shared_ptr<const inference::LoadedModel>(std::string_view name)>;

  // Checks all that it can, and runs no model. `examples` outlives this.
  Training(std::span<const Example> examples, TrainOptions options, const OpenModel& open,
           ProgressCallback progress, std::size_t sample_bytes = kSampleBytes);
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  const InputRecipe& recipe() const;
  const std::shared_ptr<const inference::LoadedModel>& model() const;
  std::size_t route_count() const { return set_.routes.size(); }
  // What the model's engine must have loaded before rows are read.
  inference::Extent extent() const;
  // The most that it, or the router that it makes, asks of a backbone.
  const std::vector<Tap>& taps() const { return fitter_->taps(); }

  // Has the new router keep what an earlier fit of the same router learned from unlabelled requests.
  void keep_traffic_of(const Router::State& earlier);
  // Reads the rows of this rank or lower that are still unread.
  void read_until(std::uint64_t rank, const inference::Backbone& backbone);
  // Reads the rest and fits. Call it once.
  Router finish(const inference::Backbone& backbone);

 private:
  void read_rows();
  void read_validation();
  void add_augmentations(const inference::FeatureStream& stream);
  void add_traffic(const inference::FeatureStream& stream);
  void add_stances(const inference::FeatureStream& stream);
  void score_validation(FittedHead& fitted, const inference::FeatureStream& stream) const;
  void score_noise(FittedHead& fitted, const inference::FeatureStream& stream) const;
  void add_advice();

  TrainOptions options_;
  ProgressCallback progress_;
  const Method& method_;
  TrainingSet set_;
  std::shared_ptr<Router::State> state_;  // complete only in finish()
  std::unique_ptr<Fitter> fitter_;
  std::vector<Prompt> prompts_;  // of the set's rows
  std::size_t rows_read_ = 0;
  std::vector<Prompt> validation_prompts_;
  std::vector<std::size_t> validation_routes_;
};

}  // namespace turnout::routing
