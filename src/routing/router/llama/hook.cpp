// Whether a router can decide in a llama.cpp prefill. The decoding is in inference/llama/host_prompt.cpp.
#include <algorithm>

#include "base/fail.h"
#include "inference/llama/host_prompt.h"
#include "routing/router/view.h"
#include "turnout/llama_cpp.h"

namespace turnout {

using namespace routing;

namespace {

const ExternalBackbone* outside_engine(const Router& router) {
  const inference::LoadedModel* loaded = model_of(router);
  return loaded != nullptr ? loaded->model.backend->external() : nullptr;
}

// In a decoder no token depends on those after it.
bool starts_as(std::span<const std::int32_t> ids, const PromptTokens& read) {
  return ids.size() >= read.pool_end &&
         std::ranges::equal(ids.first(read.pool_end), std::span(read.ids).first(read.pool_end));
}

LlamaOutcome outcome_of(Decision decision, const LlamaDecodeOptions& options, bool in_prefill) {
  const bool stays = !options.stays || options.stays(decision);
  return {std::move(decision), stays, in_prefill};
}

LlamaOutcome decide_in(const inference::llama::HostPrompt& host, Prefill& prefill,
                       const LlamaDecodeOptions& options) {
  LlamaOutcome outcome;
  host.decode(&prefill, [&] {
    outcome = outcome_of(prefill.decision(), options, true);
    return outcome.stayed;
  });
  return outcome;
}

}  // namespace

LlamaOutcome LlamaContext::decode(const Router& router, const Request& request,
                                  std::span<const std::int32_t> ids, const LlamaDecodeOptions& options) {
  const inference::llama::HostPrompt host(*state_, outside_engine(router), ids, options.sequence);
  if (host.fits() && host.has_usual_attention() && can_route_in_prefill(router, request, options.routing)) {
    Prefill prefill(router, request, options.routing);
    if (!prefill.done() && host.cached() <= prefill.prompt().pool_begin && starts_as(ids, prefill.prompt()))
      return decide_in(host, prefill, options);
  }
  LlamaOutcome outcome = outcome_of(router.route(request, options.routing), options, false);
  if (outcome.stayed) host.decode(nullptr, {});
  return outcome;
}

LlamaOutcome LlamaContext::decode(const Router& router, const PromptTokens& prompt,
                                  const LlamaDecodeOptions& options) {
  const inference::llama::HostPrompt host(*state_, outside_engine(router), prompt.ids, options.sequence);
  Prefill prefill(router, prompt, options.routing);
  if (host.cached() > prompt.pool_begin) {
    fail<UsageError>(
        "the pooled tokens start at {}, and sequence {} already holds {}; remove those from the cache",
        prompt.pool_begin, options.sequence, host.cached());
  }
  if (!host.has_usual_attention()) {
    fail<UsageError>(
        "this context's activations are not those of training; leave attention and RoPE as the model has "
        "them, and keep n_ctx within Phi-3's original context");
  }
  return decide_in(host, prefill, options);
}

}  // namespace turnout
