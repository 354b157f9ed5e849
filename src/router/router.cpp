#include "turnout/router.h"

#include <utility>

#include "router/decider.h"
#include "router/router_file.h"
#include "router/state.h"
#include "router/training.h"

namespace turnout {

void Router::State::start_engine(int layers, const ProgressCallback& progress) {
  engine.reset();
  engine = std::make_unique<engine::Engine>(
      model.files, model.config, engine::Extent{layers, recipe.max_tokens, info.precision}, pool, progress);
}

Router::Router(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Router Router::train(std::span<const Example> examples, const TrainOptions& options, const Runtime& runtime) {
  return Router(train_router(examples, options, runtime));
}

Router Router::load(const std::filesystem::path& file, const LoadOptions& options, const Runtime& runtime) {
  return Router(read_router_file(file, options, runtime));
}

void Router::save(const std::filesystem::path& file, const SaveOptions& options) const {
  write_router_file(file, *state_, options);
}

const RouterInfo& Router::info() const {
  return state_->info;
}

std::size_t Router::count_trained_on(std::span<const Example> examples) const {
  return state_->examples.count_of(examples);
}

Decision Router::route(const Request& request, const RouteOptions& options) const {
  return std::move(route_batch({&request, 1}, options)[0]);
}

std::vector<Decision> Router::route_batch(std::span<const Request> requests,
                                          const RouteOptions& options) const {
  const State& state = *state_;
  const Decider decider(state, options);
  std::vector<Reading> readings(requests.size());
  constexpr std::size_t kTextsPerTask = 16;
  state.pool.for_ranges(requests.size(), kTextsPerTask, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i)
      readings[i] = read_text(state.model.tokenizer, state.recipe, text_of(requests[i]));
  });

  std::vector<Decision> decisions(requests.size());
  std::vector<Prompt> prompts;
  std::vector<Decision*> waiting;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    decisions[i].truncated = readings[i].truncated;
    if (readings[i].empty) {
      decider.reject(decisions[i]);
      continue;
    }
    decisions[i].tokens = static_cast<int>(readings[i].prompt.ids.size());
    prompts.push_back(std::move(readings[i].prompt));
    waiting.push_back(&decisions[i]);
  }
  const auto stages = std::span(state.stages).last(options.early_exit ? state.stages.size() : 1);
  run_cascade(*state.engine, stages, state.thresholds, prompts,
              [&](std::size_t prompt, const Stage& stage, const Scores& scores, const Opinion& opinion) {
                decider.decide(stage, scores, opinion, *waiting[prompt]);
              });
  return decisions;
}

}  // namespace turnout
