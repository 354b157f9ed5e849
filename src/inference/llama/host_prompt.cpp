#include "inference/llama/host_prompt.h"

#include <llama-cpp.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "inference/llama/llama_backbone.h"
#include "inference/llama/quiet_log.h"
#include "inference/llama/tap_reader.h"

struct turnout::LlamaContext::State {
  inference::llama::TapReader reader;
  llama_context_params asked;
  llama_context_ptr context;
};

namespace turnout::inference::llama {

HostPrompt::HostPrompt(LlamaContext::State& host, const ExternalBackbone* backbone,
                       std::span<const std::int32_t> ids, std::int32_t sequence)
    : host_(host),
      context_(*host.context),
      file_(file_behind(backbone, *llama_get_model(&context_))),
      ids_(ids),
      sequence_(sequence) {
  const std::uint32_t sequences = llama_n_seq_max(&context_);
  if (sequence < 0 || std::cmp_greater_equal(sequence, sequences))
    fail<UsageError>("the context has no sequence {}; choose one from 0 to {}", sequence, sequences - 1);
  cached_ = llama_memory_seq_pos_max(llama_get_memory(&context_), sequence) + 1;
  if (ids.size() <= cached_) {
    fail<UsageError>(
        "the prompt has {} tokens, and sequence {} already holds {}; give the whole prompt, and remove from "
        "the cache what is not its start",
        ids.size(), sequence, cached_);
  }
}

bool HostPrompt::fits() const {
  return ids_.size() <= llama_n_ctx_seq(&context_);
}

bool HostPrompt::has_usual_attention() const {
  const llama_context_params& asked = host_.asked;
  return asked.attention_type != LLAMA_ATTENTION_TYPE_NON_CAUSAL &&
         asked.rope_scaling_type == LLAMA_ROPE_SCALING_TYPE_UNSPECIFIED && asked.rope_freq_base == 0 &&
         asked.rope_freq_scale == 0 &&
         (!file_.short_context || std::cmp_less_equal(llama_n_ctx_seq(&context_), *file_.short_context));
}

void HostPrompt::decode(Prefill* prefill, const std::function<bool()>& should_continue) const {
  if (!fits()) {
    fail<UsageError>("the prompt has {} tokens, and the context has room for {}; raise n_ctx", ids_.size(),
                     llama_n_ctx_seq(&context_));
  }
  // A graph that was stopped may still be counted as run, and leaves a cache of only its first layers.
  const auto roll_back = [this] {
    llama_memory_seq_rm(llama_get_memory(&context_), sequence_, static_cast<llama_pos>(cached_), -1);
  };
  try {
    // One graph to a call, so that we know which tokens a node holds.
    const std::size_t max_chunk = llama_n_ubatch(&context_);
    for (std::size_t first = cached_; first < ids_.size(); first += max_chunk) {
      const std::size_t tokens = std::min(max_chunk, ids_.size() - first);
      const bool is_read = prefill != nullptr && !prefill->done() &&
                           first + tokens > prefill->prompt().pool_begin &&
                           first < prefill->prompt().pool_end;
      if (!decode_chunk(first, tokens, is_read ? prefill : nullptr, should_continue)) return roll_back();
    }
    if (prefill != nullptr) prefill->features();
  } catch (...) {
    roll_back();
    throw;
  }
}

bool HostPrompt::decode_chunk(std::size_t first, std::size_t tokens, Prefill* prefill,
                              const std::function<bool()>& should_continue) const {
  std::vector<llama_token> ids(&ids_[first], &ids_[first] + tokens);
  std::vector<llama_pos> positions(tokens);
  std::iota(positions.begin(), positions.end(), static_cast<llama_pos>(first));
  llama_seq_id sequence = sequence_;
  std::vector<std::int32_t> counts(tokens, 1);
  std::vector<llama_seq_id*> sequences(tokens, &sequence);
  std::vector<std::int8_t> is_output(
      tokens, prefill != nullptr && reads_last_block(*prefill, *llama_get_model(&context_)) ? 1 : 0);
  if (first + tokens == ids_.size()) is_output.back() = 1;
  llama_batch batch = llama_batch_get_one(ids.data(), static_cast<std::int32_t>(tokens));
  batch.pos = positions.data();
  batch.n_seq_id = counts.data();
  batch.seq_id = sequences.data();
  batch.logits = is_output.data();

  const QuietLog log;
  const auto [status, stopped] =
      host_.reader.decode(context_, batch, {&file_, prefill, first, tokens, should_continue});
  if (stopped) return false;
  if (status == kNoRoom) fail("llama.cpp's cache has no room for the prompt; free another sequence");
  if (status == kAborted) fail("the context's abort callback stopped the prompt");
  if (status != 0) fail("llama.cpp failed to run the prompt ({}); check its ids and the memory", log.error());
  return true;
}

}  // namespace turnout::inference::llama

namespace turnout {

using namespace inference;

LlamaContext::LlamaContext(llama_model& model, const llama_context_params& parameters)
    : state_(std::make_unique<State>()) {
  if (parameters.cb_eval != nullptr)
    fail<UsageError>("the context's parameters already have a cb_eval; llama.cpp takes only one");
  llama_context_params hooked = state_->asked = parameters;
  hooked.cb_eval = llama::TapReader::on_node;
  hooked.cb_eval_user_data = &state_->reader;
  hooked.abort_callback_data = state_.get();
  hooked.abort_callback = [](void* data) {
    auto& state = *static_cast<State*>(data);
    return llama::TapReader::should_abort(&state.reader) ||
           (state.asked.abort_callback != nullptr &&
            state.asked.abort_callback(state.asked.abort_callback_data));
  };
  const llama::QuietLog log;
  state_->context.reset(llama_init_from_model(&model, hooked));
  if (!state_->context)
    fail("llama.cpp cannot make the context ({}); check its parameters and the memory", log.error());
}

LlamaContext::LlamaContext(LlamaContext&&) noexcept = default;
LlamaContext& LlamaContext::operator=(LlamaContext&&) noexcept = default;
LlamaContext::~LlamaContext() = default;

llama_context* LlamaContext::get() const {
  return state_->context.get();
}

}  // namespace turnout
