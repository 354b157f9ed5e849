#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "routing/linalg/matrix.h"

namespace turnout::routing {

// Rounds each value to the 16 upper bits of a float.
void round_to_half(Matrix& matrix);

// A matrix that single rows are multiplied by. That is bound by memory, so if its values fit 16 bits it reads
// only those, and skips the zeros under a triangle. The result is multiply()'s either way.
class HalfMatrix {
 public:
  explicit HalfMatrix(Matrix matrix);

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  Matrix whole() const;

  // `out` has columns() values, and does not overlap `row`.
  void multiply(std::span<const float> row, std::span<float> out, ThreadPool* pool = nullptr) const;

 private:
  std::size_t rows_;
  std::size_t columns_;
  Matrix floats_;                    // used only if the values do not fit 16 bits
  std::vector<std::size_t> depths_;  // for each panel, its rows up to the last that is not zero
  std::vector<std::size_t> starts_;  // for each panel, where its words start
  kernels::Buffer<std::uint32_t> panels_;
};

}  // namespace turnout::routing
