// Pooling during a pass. The papers' statistics are taken of every projection, so they are shared among the
// threads as the products are: moments by columns, and norms by rows.
#include <algorithm>
#include <cmath>

#include "inference/engine/pass.h"

namespace turnout::inference::engine {
namespace {

TokenRows pooled_rows(const Prompt& prompt, const float* first_row, std::size_t stride, std::size_t width) {
  return {first_row + prompt.pool_begin * stride, stride, prompt.pool_end - prompt.pool_begin, width};
}

TokenRows rescaled(const TokenRows& rows, const float* shift, const float* scales) {
  thread_local kernels::Buffer<float> scratch;
  float* const values = at_least(scratch, rows.tokens * rows.width);
  for (std::size_t token = 0; token < rows.tokens; ++token) {
    for (std::size_t i = 0; i < rows.width; ++i)
      values[token * rows.width + i] = (rows.values[token * rows.stride + i] - shift[i]) * scales[token];
  }
  return {values, rows.width, rows.tokens, rows.width};
}

}  // namespace

void Pass::tap_hidden() {
  for (const auto& [tap, offset] : plan_->at(layer_, Site::kHidden)) {
    for (const Sequence& sequence : sequences_) {
      pool_tokens(kernels_, tap.pooling,
                  pooled_rows(*sequence.prompt, hidden(sequence.first_row), padded(width()), width()),
                  sequence.features + offset);
    }
  }
}

void Pass::find_taps(const Linear& linear) {
  tapped_.clear();
  for (const Linear::Part& part : linear.parts()) {
    for (const auto& [tap, offset] : plan_->at(layer_, part.site))
      tapped_.push_back({&part, tap.pooling, tap.normalised, offset, tapped_.size() * rows_});
  }
  at_least(tap_scales_, tapped_.size() * rows_);
  at_least(tap_norms_, tapped_.size() * rows_);
}

// The projection is linear, so normalising its input and weights only rescales its output less the bias.
void Pass::tap_input(const Linear& linear, const float* input, std::size_t row) {
  constexpr float kEpsilon = 1e-8F;
  if (std::ranges::none_of(tapped_, &Tapped::normalised)) return;
  const float* values = input + row * linear.input_stride();
  const float norm = std::sqrt(kernels_.dot(values, values, linear.input_stride()));
  for (const Tapped& tap : tapped_)
    tap_scales_[tap.rows + row] = 1 / ((norm + kEpsilon) * (tap.part->weight_rms + kEpsilon));
}

void Pass::tap_columns(const Linear& linear, const float* output, std::size_t begin, std::size_t end) {
  const std::size_t stride = linear.output_stride();
  for (const Tapped& tap : tapped_) {
    const std::size_t first = std::max(begin, tap.part->column);
    const std::size_t last = std::min(end, tap.part->column + tap.part->width);
    if (tap.pooling != Pooling::kMoments || first >= last) continue;
    for (const Sequence& sequence : sequences_) {
      const TokenRows rows =
          pooled_rows(*sequence.prompt, output + sequence.first_row * stride + first, stride, last - first);
      float* const mean = sequence.features + tap.offset + (first - tap.part->column);
      if (tap.normalised) {
        kernels_.scaled_moments(rows.values, stride, rows.tokens, rows.width, linear.bias() + first,
                                &tap_scales_[tap.rows + sequence.first_pooled()], mean,
                                mean + tap.part->width);
      } else {
        kernels_.column_moments(rows.values, stride, rows.tokens, rows.width, mean, mean + tap.part->width);
      }
    }
  }
}

void Pass::measure_row(const Linear& linear, const float* output, std::size_t row) {
  for (const Tapped& tap : tapped_) {
    if (tap.pooling != Pooling::kNormMoments) continue;
    const auto& [site, column, width, weight_rms] = *tap.part;
    const float* values = output + row * linear.output_stride() + column;
    const float squares = tap.normalised ? kernels_.squared_distance(values, linear.bias() + column, width)
                                         : kernels_.dot(values, values, width);
    tap_norms_[tap.rows + row] =
        std::sqrt(squares / static_cast<double>(width)) * (tap.normalised ? tap_scales_[tap.rows + row] : 1);
  }
}

void Pass::tap_rows(const Linear& linear, const float* output) {
  if (std::ranges::count(tapped_, Pooling::kNormMoments, &Tapped::pooling) > 0)
    for_rows([&](std::size_t row) { measure_row(linear, output, row); });
  const std::size_t stride = linear.output_stride();
  for (const Tapped& tap : tapped_) {
    if (tap.pooling == Pooling::kMoments) continue;
    for (const Sequence& sequence : sequences_) {
      const TokenRows rows = pooled_rows(
          *sequence.prompt, output + sequence.first_row * stride + tap.part->column, stride, tap.part->width);
      const std::size_t first = tap.rows + sequence.first_pooled();
      if (tap.pooling == Pooling::kNormMoments) {
        pool_norms({&tap_norms_[first], rows.tokens}, sequence.features + tap.offset);
      } else {
        pool_tokens(
            kernels_, tap.pooling,
            tap.normalised ? rescaled(rows, linear.bias() + tap.part->column, &tap_scales_[first]) : rows,
            sequence.features + tap.offset);
      }
    }
  }
}

}  // namespace turnout::inference::engine
