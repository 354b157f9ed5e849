#include "inference/engine/engine.h"

#include <utility>

#include "base/fail.h"
#include "base/mapped_file.h"
#include "inference/engine/pass.h"
#include "inference/engine/tap_plan.h"

namespace turnout::inference::engine {
namespace {

// Enough rows to hide reading the weights, and few enough that the activations stay in the second-level
// cache.
constexpr std::size_t kPackTokens = 96;

// Where each pack starts, and where the last one ends.
std::vector<std::size_t> pack_bounds(std::span<const Prompt> prompts) {
  std::vector<std::size_t> bounds;
  std::size_t tokens = kPackTokens;
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    if (tokens >= kPackTokens) {
      bounds.push_back(i);
      tokens = 0;
    }
    tokens += prompts[i].ids.size();
  }
  bounds.push_back(prompts.size());
  return bounds;
}

}  // namespace

Engine::Engine(const ModelFiles& files, const Config& config, const Extent& extent, ThreadPool& pool,
               const ProgressCallback& progress, const kernels::Kernels& kernels)
    : kernels_(kernels),
      pool_(pool),
      weights_(load_weights(files, config, extent, kernels, pool, progress)) {}

Engine::~Engine() = default;

const TensorMap& Engine::tensors_in_use() const {
  for (const auto& [name, tensor] : weights_.source) keep_mapped(tensor.bytes);
  return weights_.source;
}

void Engine::run(std::span<const Prompt> prompts, TapConsumer& consumer) const {
  const TapPlan plan(shape(), consumer.stages());
  if (!plan.stages().empty() && plan.stages().back().layer > weights_.extent.layers) {
    fail("layer {} is wanted, but only {} are loaded", plan.stages().back().layer, weights_.extent.layers);
  }
  for (const Prompt& prompt : prompts) check(prompt);

  const std::vector<std::size_t> bounds = pack_bounds(prompts);
  const std::size_t packs = bounds.size() - 1;
  const auto run_pack = [&](std::size_t pack) {
    std::unique_ptr<Pass> pass = borrow_pass();
    pass->run(prompts.subspan(bounds[pack], bounds[pack + 1] - bounds[pack]), bounds[pack], plan, consumer);
    return_pass(std::move(pass));
  };
  // With packs to spare each thread takes whole ones, and never waits for another. Otherwise they share each
  // step.
  if (packs >= 4 * pool_.threads()) {
    pool_.for_each(packs, run_pack);
  } else {
    for (std::size_t pack = 0; pack < packs; ++pack) run_pack(pack);
  }
}

void Engine::check(const Prompt& prompt) const {
  if (prompt.ids.size() > weights_.extent.max_tokens) {
    fail("a prompt of {} tokens is over the limit of {}", prompt.ids.size(), weights_.extent.max_tokens);
  }
  if (prompt.pool_begin >= prompt.pool_end || prompt.pool_end > prompt.ids.size()) {
    fail("a prompt of {} tokens cannot be pooled from {} to {}", prompt.ids.size(), prompt.pool_begin,
         prompt.pool_end);
  }
  check_token_ids(prompt.ids, shape().vocabulary);
}

std::unique_ptr<Pass> Engine::borrow_pass() const {
  const std::scoped_lock lock(mutex_);
  if (idle_passes_.empty()) return std::make_unique<Pass>(weights_, kernels_, pool_);
  std::unique_ptr<Pass> pass = std::move(idle_passes_.back());
  idle_passes_.pop_back();
  return pass;
}

void Engine::return_pass(std::unique_ptr<Pass> pass) const {
  const std::scoped_lock lock(mutex_);
  idle_passes_.push_back(std::move(pass));
}

}  // namespace turnout::inference::engine
