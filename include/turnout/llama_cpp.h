// For a program that runs llama.cpp itself. It links only with the component TURNOUT_LLAMA. See
// docs/prefill.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "turnout/activations.h"

struct llama_context;
struct llama_context_params;  // NOLINT(readability-identifier-naming): llama.cpp's own name
struct llama_model;

namespace turnout {

struct LlamaOptions {
  // The ids that your chat template puts around one user message. Training reads each example between them.
  // If both are empty, the vocabulary's own are used, such as a beginning-of-text token.
  std::vector<std::int32_t> prefix{};
  std::vector<std::int32_t> suffix{};
  int threads = 0;  // of the router's own passes; 0 is all
};

// Your model as a backbone, for train_on() and load_on(). `file` is what you loaded it from. The model must
// outlive the backbone and its routers.
std::shared_ptr<const ExternalBackbone> llama_backbone(llama_model& model, const std::filesystem::path& file,
                                                       const LlamaOptions& options = {});

struct LlamaDecodeOptions {
  // Whether this model should answer. It is called once, perhaps inside llama_decode(), so it must not use
  // the context. If it is empty, every prompt stays.
  std::function<bool(const Decision&)> stays{};
  std::int32_t sequence = 0;
  RouteOptions routing{};
};

struct LlamaOutcome {
  Decision decision{};
  bool stayed = false;
  bool in_prefill = false;  // false if the router took a pass of its own first
};

// A llama_context in whose prefill a router can decide. The model must outlive it.
class LlamaContext {
 public:
  // The parameters must have no cb_eval. Their abort callback is still heard.
  LlamaContext(llama_model& model, const llama_context_params& parameters);
  LlamaContext(LlamaContext&&) noexcept;
  LlamaContext& operator=(LlamaContext&&) noexcept;
  ~LlamaContext();

  // For all else that you do with a context, but for freeing it or replacing its abort callback.
  llama_context* get() const;

  // In place of llama_decode() for a prompt. `ids` are all of it, and what the sequence already holds is
  // taken to be their start. A prompt that stays is then in the cache, with logits at the index -1. If it
  // leaves, or if this throws, the sequence holds what it held before, and the context has no valid logits.
  //
  // The router must be on llama_backbone() of the same model. The decision is that of route(request), but for
  // rounding.
  LlamaOutcome decode(const Router& router, const Request& request, std::span<const std::int32_t> ids,
                      const LlamaDecodeOptions& options = {});
  // The router pools the span that you name, and never takes a pass of its own.
  LlamaOutcome decode(const Router& router, const PromptTokens& prompt,
                      const LlamaDecodeOptions& options = {});

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace turnout
