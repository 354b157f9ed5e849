#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "inference/backbone/tap.h"
#include "inference/kernels/buffer.h"
#include "inference/kernels/kernels.h"
#include "turnout/runtime.h"

namespace turnout::inference::engine {

// Rows of activations are padded with zeros to this width.
constexpr std::size_t padded(std::size_t width) {
  return kernels::round_up(width, kernels::kBlock);
}

// One projection as the checkpoint has it.
struct Projection {
  Site site;
  std::string name;
  Tensor weight;  // [outputs, inputs]
  std::optional<Tensor> bias;
};

// The input of a product: float rows and, for int8, their rounded form.
struct LinearInput {
  const float* values;  // [rows][padded(inputs)]
  std::size_t rows;
  // Rows whose rounding error is itself rounded and multiplied, as an extra row, for twice the digits.
  std::span<const std::size_t> refined;
  kernels::ActivationBlock* blocks;  // these two have room for the extra rows
  kernels::RowScale* scales;
};

// Projections of one input, fused into a single product on packed weights. Each starts at a padded column.
class Linear {
 public:
  struct Part {
    Site site;
    std::size_t column;
    std::size_t width;
    float weight_rms;
  };

  // The slow step, whose result can be cached. Throws if a weight is not finite.
  static TensorMap pack(std::span<const Projection> projections, Precision precision,
                        const kernels::Kernels& kernels);

  Linear() = default;
  Linear(std::span<const Projection> projections, Precision precision, const TensorMap& packed);

  std::size_t input_stride() const { return depth_; }
  std::size_t output_stride() const { return columns_; }
  std::span<const Part> parts() const { return parts_; }
  const float* bias() const { return reinterpret_cast<const float*>(bias_.bytes.data()); }

  // Must be called on each row before apply(). Rows may be prepared from several threads.
  void prepare(const kernels::Kernels& kernels, const LinearInput& input, std::size_t row) const;
  // Fills out[rows][output_stride()]. It needs room for the extra rows too. `on_columns(begin, end)` is
  // called on the thread that made those outputs, which still has them in its cache.
  void apply(const kernels::Kernels& kernels, ThreadPool& pool, const LinearInput& input, float* out,
             const std::function<void(std::size_t, std::size_t)>& on_columns = {}) const;

 private:
  void prepare_remainder(const kernels::Kernels& kernels, const LinearInput& input, std::size_t extra) const;
  void multiply(const kernels::Kernels& kernels, const LinearInput& input, std::size_t row, std::size_t rows,
                std::size_t column, std::size_t columns, float* out) const;

  Precision precision_ = Precision::kInt8;
  std::size_t depth_ = 0;
  std::size_t columns_ = 0;
  std::vector<Part> parts_;
  Tensor weights_;
  Tensor scales_;
  Tensor bias_;
};

}  // namespace turnout::inference::engine
