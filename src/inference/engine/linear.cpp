#include "inference/engine/linear.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/fail.h"
#include "inference/kernels/packing.h"

namespace turnout::inference::engine {
namespace {

using kernels::Buffer;
using kernels::kBlock;

// The RMS of each part's weights takes one slot. They are padded so that the tensors after it in a cache file
// stay on cache lines.
constexpr std::size_t kRmsSlots = 16;

std::size_t total_columns(std::span<const Projection> projections) {
  std::size_t columns = 0;
  for (const Projection& projection : projections) columns += padded(projection.weight.shape[0]);
  return columns;
}

template <typename T>
Tensor aligned_tensor(Buffer<T> values) {
  auto owner = std::make_shared<const Buffer<T>>(std::move(values));
  const std::string_view bytes(reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(T));
  return {std::string(kDtypeOf<T>), {owner->size()}, bytes, owner};
}

}  // namespace

TensorMap Linear::pack(std::span<const Projection> projections, Precision precision,
                       const kernels::Kernels& kernels) {
  const bool int8 = precision == Precision::kInt8;
  const std::size_t inputs = projections.front().weight.shape[1];
  const std::size_t depth = padded(inputs);
  const std::size_t columns = total_columns(projections);
  Buffer<std::uint8_t> bytes(int8 ? columns * depth : 0, kernels::kWeightZero);
  Buffer<float> floats(int8 ? 0 : columns * depth);
  Buffer<float> scales(columns);
  Buffer<float> bias(columns);
  Buffer<float> rms(kRmsSlots);

  Buffer<float> row(depth);
  std::size_t first = 0;
  for (std::size_t part = 0; part < projections.size(); ++part) {
    const Projection& projection = projections[part];
    const std::size_t outputs = projection.weight.shape[0];
    double squares = 0;
    for (std::size_t output = 0; output < outputs; ++output) {
      projection.weight.read_floats(output * inputs, {row.data(), inputs});
      squares += kernels.dot(row.data(), row.data(), depth);
      if (!std::isfinite(squares)) fail("the weights of '{}' are not all finite numbers", projection.name);
      if (int8) {
        scales[first + output] =
            pack_int8_column(kernels, row.data(), depth / kBlock, first + output, bytes.data());
      } else {
        kernels::pack_float_column(row.data(), depth, first + output, floats.data());
      }
    }
    if (projection.bias) projection.bias->read_floats(0, {bias.data() + first, outputs});
    rms[part] = static_cast<float>(std::sqrt(squares / static_cast<double>(outputs * inputs)));
    first += padded(outputs);
  }
  return {{"weights", int8 ? aligned_tensor(std::move(bytes)) : aligned_tensor(std::move(floats))},
          {"scales", aligned_tensor(std::move(scales))},
          {"bias", aligned_tensor(std::move(bias))},
          {"rms", aligned_tensor(std::move(rms))}};
}

Linear::Linear(std::span<const Projection> projections, Precision precision, const TensorMap& packed)
    : precision_(precision),
      depth_(padded(projections.front().weight.shape[1])),
      columns_(total_columns(projections)),
      weights_(
          tensor_named(packed, "weights", precision == Precision::kInt8 ? "U8" : "F32", {columns_ * depth_})),
      scales_(tensor_named(packed, "scales", "F32", {columns_})),
      bias_(tensor_named(packed, "bias", "F32", {columns_})) {
  const std::vector<float> rms = copy_tensor<float>(packed, "rms", {kRmsSlots});
  std::size_t column = 0;
  for (const Projection& projection : projections) {
    parts_.push_back({projection.site, column, projection.weight.shape[0], rms[parts_.size()]});
    column += padded(projection.weight.shape[0]);
  }
}

void Linear::prepare(const kernels::Kernels& kernels, const LinearInput& input, std::size_t row) const {
  if (precision_ != Precision::kInt8) return;
  thread_local Buffer<float> rotated;
  const std::size_t blocks = depth_ / kBlock;
  kernels.rotate(input.values + row * depth_, blocks, at_least(rotated, depth_));
  input.scales[row] = kernels.quantise(rotated.data(), blocks, input.blocks + row * blocks);
}

void Linear::prepare_remainder(const kernels::Kernels& kernels, const LinearInput& input,
                               std::size_t extra) const {
  thread_local Buffer<float> remainder;
  const std::size_t blocks = depth_ / kBlock;
  const std::size_t row = input.refined[extra];
  kernels.rotate(input.values + row * depth_, blocks, at_least(remainder, depth_));
  const float scale = input.scales[row].scale;
  for (std::size_t block = 0; block < blocks; ++block) {
    const kernels::ActivationBlock rounded = input.blocks[row * blocks + block];
    float* const values = &remainder[block * kBlock];
    for (std::size_t i = 0; i < kBlock; ++i) values[i] -= scale * static_cast<float>(rounded.values[i]);
  }
  input.scales[input.rows + extra] =
      kernels.quantise(remainder.data(), blocks, input.blocks + (input.rows + extra) * blocks);
}

void Linear::apply(const kernels::Kernels& kernels, ThreadPool& pool, const LinearInput& input, float* out,
                   const std::function<void(std::size_t, std::size_t)>& on_columns) const {
  const std::size_t extras = precision_ == Precision::kInt8 ? input.refined.size() : 0;
  for (std::size_t extra = 0; extra < extras; ++extra) prepare_remainder(kernels, input, extra);
  const std::size_t rows = input.rows + extras;

  // The rows of one sweep over the weights stay in the second-level cache.
  constexpr std::size_t kSweepBytes = std::size_t{256} << 10;
  constexpr std::size_t kMinSweepRows = 48;
  const std::size_t sweeps = 1 + (rows - 1) / std::max(kSweepBytes / depth_, kMinSweepRows);
  const std::size_t sweep_rows = (rows + sweeps - 1) / sweeps;
  // Long products are cut finer than the threads, so that a slow core does not hold up the rest.
  const std::size_t tasks = pool.threads() * (rows > kMinSweepRows ? 3 : 1);
  pool.for_ranges(columns_, kernels::round_up((columns_ + tasks - 1) / tasks, kernels.strip),
                  [&](std::size_t begin, std::size_t end) {
                    for (std::size_t row = 0; row < rows; row += sweep_rows) {
                      multiply(kernels, input, row, std::min(sweep_rows, rows - row), begin, end - begin,
                               out + row * columns_ + begin);
                    }
                    for (std::size_t extra = 0; extra < extras; ++extra) {
                      float* const sums = out + input.refined[extra] * columns_;
                      const float* remainders = out + (input.rows + extra) * columns_;
                      for (std::size_t i = begin; i < end; ++i) sums[i] += remainders[i] - bias()[i];
                    }
                    if (on_columns) on_columns(begin, end);
                  });
}

void Linear::multiply(const kernels::Kernels& kernels, const LinearInput& input, std::size_t row,
                      std::size_t rows, std::size_t column, std::size_t columns, float* out) const {
  if (precision_ == Precision::kF32) {
    for (std::size_t r = 0; r < rows; ++r) std::copy_n(bias() + column, columns, out + r * columns_);
    add_packed_product(kernels, input.values + row * depth_, depth_, rows, depth_,
                       reinterpret_cast<const float*>(weights_.bytes.data()) + column * depth_, columns, out,
                       columns_);
    return;
  }
  const std::size_t blocks = depth_ / kBlock;
  kernels.int8_product(
      {.activations = input.blocks + row * blocks,
       .row_scales = input.scales + row,
       .rows = rows,
       .blocks = blocks,
       .weights = reinterpret_cast<const std::uint8_t*>(weights_.bytes.data()) + column * depth_,
       .weight_scales = reinterpret_cast<const float*>(scales_.bytes.data()) + column,
       .bias = bias() + column,
       .columns = columns,
       .out = out,
       .out_stride = columns_});
}

}  // namespace turnout::inference::engine
