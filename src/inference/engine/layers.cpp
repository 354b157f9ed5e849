// The encoder and decoder blocks.
#include <algorithm>

#include "inference/engine/pass.h"
#include "inference/kernels/attention.h"

namespace turnout::inference::engine {
namespace {

constexpr auto kRowIsReady = [](std::size_t /*row*/) {};

}  // namespace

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
  for (const Member& member : members_) {
    const std::vector<TokenId>& ids = member.prompt->ids;
    for (std::size_t position = 0; position < ids.size(); ++position) {
      float* const row = hidden(member.first_row + position);
      weights_.words.read_floats(static_cast<std::size_t>(ids[position]) * width(), {row, width()});
      if (config_.shape.decoder) continue;
      kernels_.add(row, weights_.positions.data() + position * width(), width());
      kernels_.layer_norm(row, weights_.embedding_norm.gain.data(), weights_.embedding_norm.bias.data(),
                          config_.norm_epsilon, width());
    }
  }
}

void Pass::encoder_layer(const Layer& layer) {
  const auto add_and_norm = [this](const Norm& norm) {
    return [this, &norm](std::size_t row) {
      kernels_.add(hidden(row), update(row), width());
      kernels_.layer_norm(hidden(row), norm.gain.data(), norm.bias.data(), config_.norm_epsilon, width());
    };
  };
  const std::size_t inner = layer.down.input_stride();

  project(layer.query_key_value, hidden(0), query_key_value_, kRowIsReady);
  attend(layer.query_key_value);
  project(layer.output, attended_.data(), update_, kRowIsReady);
  project(layer.expand, hidden(0), expanded_, add_and_norm(layer.attention_norm));
  project(layer.down, expanded_.data(), update_,
          [&](std::size_t row) { kernels_.gelu(&expanded_[row * inner], inner); });
  for_rows(add_and_norm(layer.mlp_norm));
}

void Pass::decoder_layer(const Layer& layer) {
  float* const normed = at_least(normed_, rows_ * padded(width()));
  const auto norm = [&](const Norm& with, std::size_t row) {
    kernels_.rms_norm(hidden(row), with.gain.data(), config_.norm_epsilon, width(),
                      normed + row * padded(width()));
  };
  const std::size_t inner = layer.down.input_stride();
  float* const activated = at_least(activated_, rows_ * inner);

  project(layer.query_key_value, normed, query_key_value_,
          [&](std::size_t row) { norm(layer.attention_norm, row); });
  turn_heads(layer);
  attend(layer.query_key_value);
  project(layer.output, attended_.data(), update_, kRowIsReady);
  project(layer.expand, normed, expanded_, [&](std::size_t row) {
    kernels_.add(hidden(row), update(row), width());
    norm(layer.mlp_norm, row);
  });
  const auto activate = [&](std::size_t row) {
    const float* gate = &expanded_[row * 2 * inner];
    kernels_.swiglu(gate, gate + inner, inner, activated + row * inner);
  };
  // A first token is the attention sink. Its activations here can be thousands of times the others', and so
  // would be its rounding error, which then drowns any mean over the prompt.
  first_rows_.clear();
  for (const Member& member : members_) first_rows_.push_back(member.first_row);
  project(layer.down, activated, update_, activate, first_rows_);
  for_rows([&](std::size_t row) { kernels_.add(hidden(row), update(row), width()); });
}

void Pass::turn_heads(const Layer& layer) {
  const std::size_t stride = layer.query_key_value.output_stride();
  const std::size_t keys = layer.query_key_value.parts()[1].column;
  const std::size_t size = config_.head_size;
  const std::size_t pairs = config_.rope.slowdowns.size();
  for_rows([&](std::size_t row) {
    const auto next = std::partition_point(members_.begin(), members_.end(),
                                           [row](const Member& member) { return member.first_row <= row; });
    const float* cos = &weights_.rope[(row - std::prev(next)->first_row) * 2 * pairs];
    const auto turn = [&](std::size_t column, const std::vector<float>& gain) {
      float* const head = &query_key_value_[row * stride + column];
      if (config_.head_norm) kernels_.rms_norm(head, gain.data(), config_.norm_epsilon, size, head);
      kernels_.rope(head, cos, cos + pairs, pairs);
    };
    for (std::size_t head = 0; head < config_.heads; ++head) turn(head * size, layer.query_gain);
    for (std::size_t head = 0; head < config_.key_value_heads; ++head)
      turn(keys + head * size, layer.key_gain);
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
  const std::size_t count = members_.size() * config_.heads;
  const std::size_t step = rows_ <= kShortPack ? (count + pool_.threads() - 1) / pool_.threads() : 1;
  pool_.for_ranges(count, step, [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const Member& member = members_[task / config_.heads];
      const std::size_t head = task % config_.heads;
      const std::size_t shared_head = head / (config_.heads / config_.key_value_heads);
      const float* first = &query_key_value_[member.first_row * stride];
      kernels::attend(kernels_, {.queries = first + head * size,
                                 .keys = first + keys + shared_head * size,
                                 .values = first + values + shared_head * size,
                                 .stride = stride,
                                 .tokens = member.prompt->ids.size(),
                                 .head_size = size,
                                 .causal = config_.shape.decoder,
                                 .offset_bias = weights_.offset_bias.empty()
                                                    ? nullptr
                                                    : &weights_.offset_bias[head * offsets + offsets / 2],
                                 .out = out + member.first_row * out_stride + head * size,
                                 .out_stride = out_stride});
    }
  });
}

}  // namespace turnout::inference::engine
