#include "routing/linalg/half_matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "inference/kernels/dispatch.h"

namespace turnout::routing {
namespace {

using kernels::kHalfPanel;

constexpr std::size_t kWords = kHalfPanel / 2;
constexpr std::uint32_t kLower = 0xFFFF;

std::uint32_t bits_in_any(std::span<const float> values) {
  std::uint32_t bits = 0;
  for (const float value : values) bits |= std::bit_cast<std::uint32_t>(value);
  return bits;
}

}  // namespace

void round_to_half(Matrix& matrix) {
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    for (float& value : matrix[row])
      value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + kLower / 2) & ~kLower);
  }
}

HalfMatrix::HalfMatrix(Matrix matrix) : rows_(matrix.rows()), columns_(matrix.columns()) {
  if ((bits_in_any({matrix.data(), rows_ * matrix.stride()}) & kLower) != 0) {
    floats_ = std::move(matrix);
    return;
  }
  panels_.reserve(rows_ * kernels::round_up(columns_, kHalfPanel) / 2);
  for (std::size_t first = 0; first < columns_; first += kHalfPanel) {
    const auto part = [&](std::size_t row) {
      return matrix[row].subspan(first, std::min(kHalfPanel, columns_ - first));
    };
    std::size_t depth = rows_;
    while (depth > 0 && bits_in_any(part(depth - 1)) == 0) --depth;
    depths_.push_back(depth);
    starts_.push_back(panels_.size());
    panels_.resize(panels_.size() + depth * kWords);
    std::uint32_t* words = panels_.data() + panels_.size() - depth * kWords;
    for (std::size_t row = 0; row < depth; ++row, words += kWords) {
      std::array<float, kHalfPanel> values{};
      std::ranges::copy(part(row), values.begin());
      for (std::size_t c = 0; c < kWords; ++c)
        words[c] =
            std::bit_cast<std::uint32_t>(values[c]) >> 16 | std::bit_cast<std::uint32_t>(values[kWords + c]);
    }
  }
}

Matrix HalfMatrix::whole() const {
  if (depths_.empty()) return floats_;
  Matrix matrix(rows_, columns_);
  const std::uint32_t* words = panels_.data();
  for (std::size_t first = 0; first < columns_; first += kHalfPanel) {
    for (std::size_t row = 0; row < depths_[first / kHalfPanel]; ++row, words += kWords) {
      for (std::size_t c = 0; c < std::min(kHalfPanel, columns_ - first); ++c)
        matrix[row][first + c] =
            std::bit_cast<float>(c < kWords ? words[c] << 16 : words[c - kWords] & ~kLower);
    }
  }
  return matrix;
}

void HalfMatrix::multiply(std::span<const float> row, std::span<float> out, ThreadPool* pool) const {
  if (depths_.empty()) {
    std::ranges::copy(routing::multiply(row, floats_), out.begin());
    return;
  }
  const kernels::Kernels& kernels = kernels::active();
  share_work(pool, depths_.size(), [&](std::size_t panel) {
    std::array<float, kHalfPanel> sums{};
    kernels.half_product(row.data(), depths_[panel], panels_.data() + starts_[panel], sums.data());
    std::copy_n(sums.begin(), std::min(kHalfPanel, columns_ - panel * kHalfPanel), &out[panel * kHalfPanel]);
  });
}

}  // namespace turnout::routing
