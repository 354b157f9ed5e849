// The routers' side of turnout/activations.h. The pooling is in inference/backbone/prefill.cpp.
#include "turnout/activations.h"

#include <utility>

#include "base/fail.h"
#include "base/same_text.h"
#include "base/utf8.h"
#include "inference/backbone/prefill_state.h"
#include "routing/router/loading.h"
#include "routing/router/outcome_method.h"
#include "routing/router/route_call.h"
#include "routing/router/state.h"
#include "routing/router/unreadable.h"

namespace turnout {

using namespace routing;

namespace {

const Router::State& local_state(const Router& router) {
  const Router::State& state = Router::State::of(router);
  if (!state.classifier.loaded)
    fail<UsageError>("a router of the method llm reads no activations; use one of another method");
  return state;
}

std::vector<std::vector<TapSpec>> taps_in(const Router::State& state, std::span<const Stage> stages) {
  std::vector<std::vector<TapSpec>> taps;
  taps.reserve(stages.size());
  for (const Stage& stage : stages)
    taps.push_back(inference::specs_of(state.classifier.loaded->model.shape, stage.head->taps()));
  return taps;
}

// What a Prefill keeps of its arguments.
struct PrefillCall {
  PrefillCall(Router shared, RouteOptions given)
      : router(std::move(shared)), options(std::move(given)), call(local_state(router), options) {
    if (options.multi || options.judge != LlmEndpoint())
      fail<UsageError>("a prefill decides one prompt by itself; for multi or a judge, call route()");
  }

  Router router;
  RouteOptions options;
  RouteCall call;
};

std::unique_ptr<Prefill::State> start(const std::shared_ptr<const PrefillCall>& kept, PromptTokens prompt,
                                      bool truncated) {
  const auto offer = [kept, truncated](Prefill::State& prefill, const inference::Features& features) {
    const RouteCall& call = kept->call;
    std::optional<Classification> answer =
        call.state().classifier.try_stage(prefill.stage, features, call.query());
    if (!answer) return false;
    discount_opaque_examples(call.state().examples, *answer);
    prefill.decision = call.decision(*answer, prefill.prompt.ids.size(), truncated);
    return true;
  };
  const Router::State& state = kept->call.state();
  const std::span<const Stage> stages = state.classifier.stages_for(kept->call.query());
  return std::make_unique<Prefill::State>(std::make_shared<inference::TapLayout>(taps_in(state, stages)),
                                          std::move(prompt), offer);
}

std::unique_ptr<Prefill::State> start_done(const std::shared_ptr<const PrefillCall>& kept,
                                           Decision decision) {
  std::unique_ptr<Prefill::State> prefill = start(kept, {}, false);
  prefill->decision = std::move(decision);
  prefill->done = true;
  return prefill;
}

// For a router of outcomes. An empty prompt stands for a request with no text.
std::unique_ptr<Prefill::State> start_choice(const std::shared_ptr<const PrefillCall>& kept,
                                             const Request& request, PromptTokens prompt, double bytes,
                                             bool truncated) {
  const OutcomeCall choice(kept->call, request);
  if (prompt.ids.empty()) return start_done(kept, choice.decide({}, bytes, 0, truncated));
  std::unique_ptr<Prefill::State> prefill = start(kept, std::move(prompt), truncated);
  prefill->offer = [kept, choice, bytes, truncated](Prefill::State& state,
                                                    const inference::Features& features) {
    state.decision = choice.decide(features, bytes, state.prompt.ids.size(), truncated);
    return true;
  };
  return prefill;
}

}  // namespace

Prefill::Prefill(const Router& router, const Request& request, const RouteOptions& options) {
  const auto kept = std::make_shared<const PrefillCall>(router, options);
  if (request.routes)
    fail<UsageError>("a prefill decides among the router's routes; for a request's own, call route()");
  const RouteCall& call = kept->call;
  const Conversation conversation = call.conversation(request);
  if (router.info().outcomes) {
    const InputRecipe& recipe = call.state().recipe;
    const Reading read = read_request(call.state().classifier.loaded->model.tokenizer, recipe, conversation);
    const auto& [ids, begin, end] = read.prompt;
    state_ = start_choice(kept, request, read.empty ? PromptTokens() : PromptTokens{ids, begin, end},
                          bytes_of(recipe, request, conversation), read.truncated);
    return;
  }
  if (const auto current = call.current_route(request).route; current && conversation.is_in_tool_loop()) {
    state_ = start_done(kept, call.decision_to_stay(*current));
    return;
  }
  const Router::State& state = call.state();
  auto [prompt, truncated, is_empty, has_illegible] =
      read_request(state.classifier.loaded->model.tokenizer, state.recipe, conversation, Extract::kLegible);
  std::optional<Classification> answer;
  if (has_illegible) {
    const bool is_whole = state.recipe.reads_history;
    answer = classify_by_hash(state, is_whole ? hash_of(conversation) : same_text_hash(conversation.last()),
                              call.query());
  }
  if (!answer && is_empty) answer = call.classify_nothing();
  state_ = answer ? start_done(kept, call.decision(*answer, 0, truncated))
                  : start(kept, {std::move(prompt.ids), prompt.pool_begin, prompt.pool_end}, truncated);
}

Prefill::Prefill(const Router& router, PromptTokens prompt, const RouteOptions& options) {
  const auto kept = std::make_shared<const PrefillCall>(router, options);
  inference::check_pool(prompt);
  kept->call.state().classifier.loaded->model.check_ids(prompt.ids);
  const double bytes = bytes_in_tokens(prompt.pool_end - prompt.pool_begin);
  state_ = router.info().outcomes ? start_choice(kept, {}, std::move(prompt), bytes, false)
                                  : start(kept, std::move(prompt), false);
}

Router load_on(std::shared_ptr<const ExternalBackbone> backbone, const std::filesystem::path& file,
               const Runtime& runtime) {
  if (!backbone) fail<UsageError>("the backbone is null; give one");
  return load_router(file, inference::Model::from_external(std::move(backbone)), runtime);
}

BackboneInfo backbone_of(const Router& router) {
  const Router::State& state = local_state(router);
  if (state.made_outside) return state.made_outside->info;
  return own_record(state.info.model, state.classifier.loaded->model.shape, state.info.precision).info;
}

std::optional<std::string> backbone_warning(const Router& router) {
  const Router::State& state = Router::State::of(router);
  if (!state.classifier.loaded) return std::nullopt;
  const BackboneInfo was = backbone_of(router);
  const BackboneInfo is = state.classifier.loaded->model.backend->record(state.info.precision).info;
  if (was.engine == is.engine && was.number_type == is.number_type) return std::nullopt;
  return fmt::format(
      "the router was made on {} in {} and runs on {} in {}, where some decisions may differ; check it on "
      "labelled data, or train it there",
      excerpt(was.engine), excerpt(was.number_type), excerpt(is.engine), excerpt(is.number_type));
}

std::vector<std::vector<TapSpec>> taps_of(const Router& router) {
  const Router::State& state = local_state(router);
  return taps_in(state, state.classifier.stages);
}

}  // namespace turnout
