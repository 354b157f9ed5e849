// The transformer: its embeddings, and one block that is put together from the parts in Config::block.
#include <algorithm>

#include "inference/engine/pass.h"
#include "inference/kernels/attention.h"

namespace turnout::inference::engine {

template <typename Task>
void Pass::project(const Linear& linear, const float* input, kernels::Buffer<float>& out,
                   const Task& finish_row, std::span<const std::size_t> refined) {
  const std::size_t count = rows_ + refined.size();
  const LinearInput rows{input, rows_, refined,
                         at_least(blocks_, count * linear.input_stride() / kernels::kBlock),
                         at_least(scales_, count)};
  find_taps(linear);
  for_rows([&](std::size_t row) {
    finish_row(row);
    linear.prepare(kernels_, rows, row);
    tap_input(linear, input, row);
  });
  float* const output = at_least(out, count * linear.output_stride());
  const auto on_columns = [&](std::size_t begin, std::size_t end) {
    tap_columns(linear, output, begin, end);
  };
  linear.apply(kernels_, pool_, rows, output, std::cref(on_columns));
  tap_rows(linear, output);
}

void Pass::embed() {
  for (const Sequence& sequence : sequences_) {
    const std::vector<TokenId>& ids = sequence.prompt->ids;
    for (std::size_t position = 0; position < ids.size(); ++position) {
      float* const row = hidden(sequence.first_row + position);
      weights_.words.read_floats(static_cast<std::size_t>(ids[position]) * width(), {row, width()});
      if (config_.block.positions != Positions::kLearned) continue;
      kernels_.add(row, weights_.positions.data() + position * width(), width());
      normalise(weights_.embedding_norm, row, row);
    }
  }
}

// Work on single rows is handed to the next project(), which does it while the row is in the cache.
void Pass::run_layer(const Layer& layer) {
  const bool pre_norm = config_.block.norm_place == NormPlace::kPre;
  float* const input = pre_norm ? at_least(normed_, rows_ * padded(width())) : hidden(0);
  const auto enter = [&](const Norm& norm, std::size_t row) {
    if (pre_norm) normalise(norm, hidden(row), input + row * padded(width()));
  };
  const auto add_residual = [&](const Norm& norm, std::size_t row) {
    kernels_.add(hidden(row), update(row), width());
    if (!pre_norm) normalise(norm, hidden(row), hidden(row));
  };

  project(layer.query_key_value, input, query_key_value_,
          [&](std::size_t row) { enter(layer.attention_norm, row); });
  if (config_.block.positions == Positions::kRope) apply_rope(layer);
  attend(layer.query_key_value);
  project(layer.output, attended_.data(), update_, [](std::size_t /*row*/) {});

  project(layer.expand, input, expanded_, [&](std::size_t row) {
    add_residual(layer.attention_norm, row);
    enter(layer.mlp_norm, row);
  });
  activate_and_project(layer.down);
  for_rows([&](std::size_t row) { add_residual(layer.mlp_norm, row); });
}

void Pass::normalise(const Norm& norm, const float* row, float* out) const {
  if (config_.block.norm == NormKind::kRmsNorm) {
    kernels_.rms_norm(row, norm.gain.data(), config_.norm_epsilon, width(), out);
  } else {
    if (out != row) std::copy_n(row, width(), out);
    kernels_.layer_norm(out, norm.gain.data(), norm.bias.data(), config_.norm_epsilon, width());
  }
}

void Pass::activate_and_project(const Linear& down) {
  const std::size_t inner = down.input_stride();
  const bool gated = config_.block.mlp == Mlp::kSwiGlu;
  float* const activated = gated ? at_least(activated_, rows_ * inner) : expanded_.data();
  const auto activate = [&](std::size_t row) {
    if (gated) {
      const float* gate = &expanded_[row * 2 * inner];
      kernels_.swiglu(gate, gate + inner, inner, activated + row * inner);
    } else {
      kernels_.gelu(activated + row * inner, inner);
    }
  };
  // Under a causal mask a prompt's first token is the attention sink. Its activations here can be thousands
  // of times the others', and so would be its rounding error, which then drowns any mean over the prompt.
  sink_rows_.clear();
  if (config_.block.mask == Mask::kCausal) {
    for (const Sequence& sequence : sequences_) sink_rows_.push_back(sequence.first_row);
  }
  project(down, activated, update_, activate, sink_rows_);
}

void Pass::apply_rope(const Layer& layer) {
  const std::size_t stride = layer.query_key_value.output_stride();
  const std::size_t keys = layer.query_key_value.parts()[1].column;
  const std::size_t size = config_.head_size;
  const std::size_t pairs = config_.rope.factors.size();
  for_rows([&](std::size_t row) {
    const auto next =
        std::partition_point(sequences_.begin(), sequences_.end(),
                             [row](const Sequence& sequence) { return sequence.first_row <= row; });
    const float* cos = &weights_.rope[(row - std::prev(next)->first_row) * 2 * pairs];
    const auto rotate = [&](std::size_t column, const std::vector<float>& gain) {
      float* const head = &query_key_value_[row * stride + column];
      if (config_.head_norm) kernels_.rms_norm(head, gain.data(), config_.norm_epsilon, size, head);
      kernels_.rope(head, cos, cos + pairs, pairs);
    };
    for (std::size_t head = 0; head < config_.heads; ++head) rotate(head * size, layer.query_gain);
    for (std::size_t head = 0; head < config_.key_value_heads; ++head)
      rotate(keys + head * size, layer.key_gain);
  });
}

void Pass::attend(const Linear& query_key_value) {
  const std::size_t stride = query_key_value.output_stride();
  const std::size_t out_stride = padded(config_.shape.width(Site::kQuery));
  const std::size_t size = config_.head_size;
  const std::size_t keys = query_key_value.parts()[1].column;
  const std::size_t values = query_key_value.parts()[2].column;
  const std::size_t offsets = 2 * weights_.extent.max_tokens - 1;
  float* const out = at_least(attended_, rows_ * out_stride);

  // A short prompt's head takes under a microsecond, too little to hand out alone.
  constexpr std::size_t kShortPack = 48;
  const std::size_t count = sequences_.size() * config_.heads;
  const std::size_t step = rows_ <= kShortPack ? (count + pool_.threads() - 1) / pool_.threads() : 1;
  pool_.for_ranges(count, step, [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const Sequence& sequence = sequences_[task / config_.heads];
      const std::size_t head = task % config_.heads;
      const std::size_t shared_head = head / (config_.heads / config_.key_value_heads);
      const float* first = &query_key_value_[sequence.first_row * stride];
      kernels::attend(kernels_, {.queries = first + head * size,
                                 .keys = first + keys + shared_head * size,
                                 .values = first + values + shared_head * size,
                                 .stride = stride,
                                 .tokens = sequence.prompt->ids.size(),
                                 .head_size = size,
                                 .causal = config_.block.mask == Mask::kCausal,
                                 .offset_bias = weights_.offset_bias.empty()
                                                    ? nullptr
                                                    : &weights_.offset_bias[head * offsets + offsets / 2],
                                 .out = out + sequence.first_row * out_stride + head * size,
                                 .out_stride = out_stride});
    }
  });
}

}  // namespace turnout::inference::engine
