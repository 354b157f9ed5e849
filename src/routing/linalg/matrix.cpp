#include "routing/linalg/matrix.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"

namespace turnout::routing {
namespace {

using kernels::kFloatGroup;

void check_finite(std::span<const float> values, std::string_view name) {
  constexpr std::uint32_t kExponent = 0x7F800000;
  std::uint32_t faults = 0;
  for (const float value : values)
    faults += (std::bit_cast<std::uint32_t>(value) & kExponent) == kExponent ? 1 : 0;
  if (faults > 0) fail("the tensor '{}' is not all finite numbers", name);
}

// out = a b, where a is read through the given strides.
Matrix product(const float* a, std::size_t rows, std::size_t row_stride, std::size_t depth_stride,
               const Matrix& b, ThreadPool& pool) {
  // A slice of each operand stays in the first-level cache.
  constexpr std::size_t kRowsPerTask = 48;
  constexpr std::size_t kSlice = 96;
  Matrix out(rows, b.columns());
  const kernels::Kernels& kernels = kernels::active();
  pool.for_ranges(rows, kRowsPerTask, [&](std::size_t begin, std::size_t end) {
    for (std::size_t k = 0; k < b.rows(); k += kSlice) {
      kernels.float_product({.a = a + begin * row_stride + k * depth_stride,
                             .a_row_stride = row_stride,
                             .a_depth_stride = depth_stride,
                             .b = b[k].data(),
                             .b_stride = b.stride(),
                             .out = out[begin].data(),
                             .out_stride = out.stride(),
                             .rows = end - begin,
                             .depth = std::min(kSlice, b.rows() - k),
                             .columns = kernels::round_up(b.columns(), kFloatGroup),
                             .accumulate = true});
    }
  });
  return out;
}

}  // namespace

// An odd number of cache lines a row keeps a column from crowding into a few cache sets.
Matrix::Matrix(std::size_t rows, std::size_t columns)
    : rows_(rows),
      columns_(columns),
      stride_(kernels::round_up(columns, kFloatGroup) | kFloatGroup),
      values_(rows * stride_) {}

Matrix Matrix::load(const TensorMap& tensors, std::string_view name, std::size_t rows, std::size_t columns) {
  const Tensor& tensor = tensor_named(tensors, name, "F32", {rows, columns});
  Matrix matrix(rows, columns);
  for (std::size_t row = 0; row < rows; ++row) {
    tensor.read_floats(row * columns, matrix[row]);
    check_finite(matrix[row], name);
  }
  return matrix;
}

void Matrix::append_row(std::span<const float> values) {
  values_.resize(++rows_ * stride_);
  std::copy(values.begin(), values.end(), (*this)[rows_ - 1].begin());
}

Matrix Matrix::select_rows(std::span<const std::size_t> rows) const {
  Matrix selected(rows.size(), columns_);
  for (std::size_t i = 0; i < rows.size(); ++i)
    std::copy_n((*this)[rows[i]].begin(), columns_, selected[i].begin());
  return selected;
}

Matrix Matrix::first_columns(std::size_t count) const {
  Matrix cut(rows_, count);
  for (std::size_t row = 0; row < rows_; ++row) std::copy_n((*this)[row].begin(), count, cut[row].begin());
  return cut;
}

Matrix Matrix::transposed() const {
  Matrix flipped(columns_, rows_);
  for (std::size_t row = 0; row < rows_; ++row) {
    for (std::size_t column = 0; column < columns_; ++column) flipped[column][row] = (*this)[row][column];
  }
  return flipped;
}

Tensor Matrix::tensor() const {
  std::vector<float> values(rows_ * columns_);
  for (std::size_t row = 0; row < rows_; ++row)
    std::copy_n((*this)[row].begin(), columns_, values.data() + row * columns_);
  return Tensor::of(std::move(values), {rows_, columns_});
}

std::vector<std::size_t> indices(std::size_t count) {
  std::vector<std::size_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void set_length(std::span<float> vector, float length) {
  const float norm = std::sqrt(kernels::active().dot(vector.data(), vector.data(), vector.size()));
  const float scale = norm > 1e-18F ? length / norm : 0;
  for (float& value : vector) value *= scale;
}

Matrix multiply(const Matrix& a, const Matrix& b, ThreadPool& pool) {
  return product(a.data(), a.rows(), a.stride(), 1, b, pool);
}

Matrix multiply_transposed(const Matrix& a, const Matrix& b, ThreadPool& pool) {
  return product(a.data(), a.columns(), 1, a.stride(), b, pool);
}

std::vector<float> multiply(std::span<const float> row, const Matrix& b) {
  // With one row there is nothing to reuse, so b is read nearly in order, a few rows at a time.
  constexpr std::size_t kSlice = 8;
  std::vector<float> out(kernels::round_up(b.columns(), kFloatGroup));
  const kernels::Kernels& kernels = kernels::active();
  for (std::size_t k = 0; k < b.rows(); k += kSlice) {
    kernels.float_product({.a = &row[k],
                           .a_row_stride = 0,
                           .a_depth_stride = 1,
                           .b = b[k].data(),
                           .b_stride = b.stride(),
                           .out = out.data(),
                           .out_stride = 0,
                           .rows = 1,
                           .depth = std::min(kSlice, b.rows() - k),
                           .columns = out.size(),
                           .accumulate = true});
  }
  out.resize(b.columns());
  return out;
}

std::vector<float> load_vector(const TensorMap& tensors, std::string_view name, std::size_t size) {
  std::vector<float> values = copy_tensor<float>(tensors, name, {size});
  check_finite(values, name);
  return values;
}

Tensor vector_tensor(const std::vector<float>& values) {
  return Tensor::of(values, {values.size()});
}

std::vector<std::size_t> load_labels(const TensorMap& tensors, std::string_view name, std::size_t size,
                                     std::size_t routes, Negatives negatives) {
  const auto labels = copy_tensor<std::int32_t>(tensors, name, {size});
  for (const std::int32_t label : labels) {
    if (label < (negatives == Negatives::kAllowed ? -1 : 0) || std::cmp_greater_equal(label, routes))
      fail("the tensor '{}' has no such route as {}", name, label);
  }
  return {labels.begin(), labels.end()};
}

Tensor labels_tensor(std::span<const std::size_t> labels) {
  return Tensor::of(std::vector<std::int32_t>(labels.begin(), labels.end()), {labels.size()});
}

std::size_t last_extent(const TensorMap& tensors, std::string_view name) {
  const Tensor& tensor = tensor_named(tensors, name);
  if (tensor.shape.empty() || tensor.elements() == 0) fail("the tensor '{}' is empty", name);
  return tensor.shape.back();
}

}  // namespace turnout::routing
