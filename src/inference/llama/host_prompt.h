#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "turnout/llama_cpp.h"

namespace turnout::inference::llama {

struct GgufFile;

// Decodes one prompt in a context that the calling program owns. Its arguments outlive it.
class HostPrompt {
 public:
  // `backbone` is the router's, or null. Refuses ids that cannot go on from the sequence's.
  HostPrompt(LlamaContext::State& host, const ExternalBackbone* backbone, std::span<const std::int32_t> ids,
             std::int32_t sequence);

  // The tokens that the sequence already holds. Their activations are gone.
  std::size_t cached() const { return cached_; }
  bool fits() const;
  // False if the context's attention or RoPE is not the model's own, and so its activations not those of
  // training.
  bool has_usual_attention() const;

  // Decodes the other tokens, and feeds `prefill` unless it is null. Once that is done, `should_continue`
  // says whether to finish, or to leave the sequence as it was.
  void decode(Prefill* prefill, const std::function<bool()>& should_continue) const;

 private:
  bool decode_chunk(std::size_t first, std::size_t tokens, Prefill* prefill,
                    const std::function<bool()>& should_continue) const;

  LlamaContext::State& host_;
  llama_context& context_;
  const GgufFile& file_;
  std::span<const std::int32_t> ids_;
  std::int32_t sequence_;
  std::size_t cached_ = 0;
};

}  // namespace turnout::inference::llama
