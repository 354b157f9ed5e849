// The routers' side of turnout/activations.h. The pooling is in features/prefill.cpp.
#include "turnout/activations.h"

#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/backbone/prefill_state.h"
#include "routing/router/decider.h"
#include "routing/router/loading.h"
#include "routing/router/routing.h"

namespace turnout {

using namespace routing;

namespace {

const Router::State& local_state(const Router& router) {
  const Router::State& state = Router::State::of(router);
  if (!state.loaded)
    fail<UsageError>("a router of the method llm reads no activations; use one of another method");
  return state;
}

std::vector<std::vector<TapSpec>> taps_in(const Router::State& state, std::span<const Stage> stages) {
  std::vector<std::vector<TapSpec>> taps;
  taps.reserve(stages.size());
  for (const Stage& stage : stages)
    taps.push_back(inference::specs_of(state.loaded->model.shape, stage.head->taps()));
  return taps;
}

// What a Prefill keeps of its arguments.
struct Call {
  Call(Router shared, RouteOptions given)
      : router(std::move(shared)),
        options(std::move(given)),
        state(local_state(router)),
        decider(state, options),
        stages(std::span(state.stages).last(options.early_exit ? state.stages.size() : 1)) {
    if (options.multi || options.judge != LlmEndpoint())
      fail<UsageError>("a prefill decides one prompt by itself; for multi or a judge, call route()");
  }

  Router router;
  RouteOptions options;
  const Router::State& state;
  Decider decider;
  std::span<const Stage> stages;
};

std::unique_ptr<Prefill::State> start(const std::shared_ptr<const Call>& call, PromptTokens prompt,
                                      bool truncated) {
  const auto offer = [call, truncated](Prefill::State& prefill, const inference::Features& features) {
    const auto decide = [&](std::size_t, const Stage& stage, const Scores& scores,
                            const Prediction& prediction) {
      Decision decision;
      decision.tokens = static_cast<int>(prefill.prompt.ids.size());
      decision.truncated = truncated;
      call->decider.decide(stage, scores, prediction, decision);
      prefill.decision = std::move(decision);
    };
    return offer_stage(call->stages, call->state.thresholds, 0, prefill.stage, features, decide);
  };
  return std::make_unique<Prefill::State>(
      std::make_shared<inference::TapLayout>(taps_in(call->state, call->stages)), std::move(prompt), offer);
}

}  // namespace

Prefill::Prefill(const Router& router, const Request& request, const RouteOptions& options) {
  const auto call = std::make_shared<const Call>(router, options);
  const Router::State& state = call->state;
  const std::vector<Conversation> conversations = conversations_of(state, {&request, 1}, options);
  const Conversation& conversation = conversations[0];
  Decision decision;
  if (!conversation.is_in_tool_loop() || !call->decider.keep(current_route_of(request, options), decision)) {
    const inference::Tokenizer& tokenizer = state.loaded->model.tokenizer;
    Reading reading = state.recipe.reads_history ? read_conversation(tokenizer, state.recipe, conversation)
                                                 : read_text(tokenizer, state.recipe, conversation.last());
    if (!reading.empty) {
      inference::Prompt& prompt = reading.prompt;
      state_ = start(call, {std::move(prompt.ids), prompt.pool_begin, prompt.pool_end}, reading.truncated);
      return;
    }
    decision.truncated = reading.truncated;
    call->decider.reject(decision);
  }
  state_ = start(call, {}, false);
  state_->decision = std::move(decision);
  state_->done = true;
}

Prefill::Prefill(const Router& router, PromptTokens prompt, const RouteOptions& options) {
  const auto call = std::make_shared<const Call>(router, options);
  inference::check_pool(prompt);
  call->state.loaded->model.check_ids(prompt.ids);
  state_ = start(call, std::move(prompt), false);
}

Router load_on(std::shared_ptr<const ExternalBackbone> backbone, const std::filesystem::path& file,
               const Runtime& runtime) {
  if (!backbone) fail<UsageError>("the backbone is null; give one");
  return load_router(file, inference::Model::from_external(std::move(backbone)), runtime);
}

BackboneInfo backbone_of(const Router& router) {
  const Router::State& state = local_state(router);
  if (state.made_outside) return state.made_outside->info;
  return own_record(state.info.model, state.loaded->model.shape, state.info.precision).info;
}

std::optional<std::string> backbone_warning(const Router& router) {
  const Router::State& state = Router::State::of(router);
  if (!state.loaded) return std::nullopt;
  const BackboneInfo was = backbone_of(router);
  const BackboneInfo is = state.loaded->model.backend->record(state.info.precision).info;
  if (was.engine == is.engine && was.number_type == is.number_type) return std::nullopt;
  return fmt::format(
      "the router was made on {} in {} and runs on {} in {}, where some decisions may differ; check it on "
      "labelled data, or train it there",
      excerpt(was.engine), excerpt(was.number_type), excerpt(is.engine), excerpt(is.number_type));
}

std::vector<std::vector<TapSpec>> taps_of(const Router& router) {
  const Router::State& state = local_state(router);
  return taps_in(state, state.stages);
}

}  // namespace turnout
