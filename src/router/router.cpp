#include "turnout/router.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "router/router_file.h"
#include "router/state.h"
#include "router/training.h"

namespace turnout {
namespace {

// Ties go to the earlier route.
std::vector<Candidate> best_candidates(const std::vector<std::string>& routes, const Judgement& judgement,
                                       int top_k) {
  const std::vector<float>& probabilities = judgement.probabilities;
  std::vector<std::size_t> order(routes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min<std::ptrdiff_t>(top_k, std::ssize(order));
  std::partial_sort(order.begin(), end, order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair(-probabilities[a], a) < std::pair(-probabilities[b], b);
  });
  std::vector<Candidate> candidates;
  for (auto route = order.begin(); route != end; ++route)
    candidates.push_back({routes[*route], probabilities[*route]});
  return candidates;
}

void decide(const RouterInfo& info, const Judgement& judgement, const RouteOptions& options,
            Decision& decision) {
  decision.verdict = judgement.verdict;
  decision.confidence = judgement.confidence;
  decision.in_scope = judgement.in_scope;
  decision.candidates = best_candidates(info.routes, judgement, options.top_k);
  if (judgement.verdict == Verdict::kRouted) decision.route = decision.candidates[0].route;
  decision.router_version = info.version;
}

Judgement nothing_to_judge(std::size_t routes) {
  const float share = 1 / static_cast<float>(routes);
  return {std::vector<float>(routes, share), share, 0, Verdict::kOutOfScope};
}

}  // namespace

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

Decision Router::route(const Request& request, const RouteOptions& options) const {
  return std::move(route_batch({&request, 1}, options)[0]);
}

std::vector<Decision> Router::route_batch(std::span<const Request> requests,
                                          const RouteOptions& options) const {
  if (options.top_k < 1) fail<UsageError>("top_k must be at least 1, not {}", options.top_k);
  const State& state = *state_;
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
      decide(state.info, nothing_to_judge(state.info.routes.size()), options, decisions[i]);
      continue;
    }
    decisions[i].tokens = static_cast<int>(readings[i].prompt.ids.size());
    prompts.push_back(std::move(readings[i].prompt));
    waiting.push_back(&decisions[i]);
  }
  run_cascade(*state.engine, state.stages, prompts,
              [&](std::size_t prompt, const Stage& stage, const Judgement& judgement) {
                waiting[prompt]->layers = deepest_layer(stage.head->taps());
                decide(state.info, judgement, options, *waiting[prompt]);
              });
  return decisions;
}

}  // namespace turnout
