// Float matrices whose products use the processor's full vector width. Results do not depend on the threads.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "inference/kernels/buffer.h"

namespace turnout::routing {

namespace kernels = inference::kernels;

// Row-major, and zero at first. Rows are padded with zeros to whole vectors.
class Matrix {
 public:
  Matrix() = default;
  Matrix(std::size_t rows, std::size_t columns);
  // Throws unless the tensor has this shape and is finite.
  static Matrix load(const TensorMap& tensors, std::string_view name, std::size_t rows, std::size_t columns);

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  std::size_t stride() const { return stride_; }
  std::span<float> operator[](std::size_t row) { return {values_.data() + row * stride_, columns_}; }
  std::span<const float> operator[](std::size_t row) const {
    return {values_.data() + row * stride_, columns_};
  }
  float* data() { return values_.data(); }
  const float* data() const { return values_.data(); }

  void append_row(std::span<const float> values);
  void keep_first_rows(std::size_t count) { values_.resize((rows_ = count) * stride_); }
  Matrix select_rows(std::span<const std::size_t> rows) const;
  Matrix first_columns(std::size_t count) const;
  Matrix transposed() const;
  Tensor tensor() const;

 private:
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  std::size_t stride_ = 0;
  kernels::Buffer<float> values_;
};

// The numbers from 0 to count - 1.
std::vector<std::size_t> indices(std::size_t count);

// Scales a vector to this length. Leaves a zero vector as it is.
void set_length(std::span<float> vector, float length);

// Calls task(i) for each i below `count`, on the pool's threads if there is one.
template <typename Task>
void share_work(ThreadPool* pool, std::size_t count, const Task& task) {
  if (pool != nullptr) return pool->for_each(count, task);
  for (std::size_t i = 0; i < count; ++i) task(i);
}

// Returns a b.
Matrix multiply(const Matrix& a, const Matrix& b, ThreadPool& pool);
// Returns a^T b.
Matrix multiply_transposed(const Matrix& a, const Matrix& b, ThreadPool& pool);
// Returns row b.
std::vector<float> multiply(std::span<const float> row, const Matrix& b);

// A one-dimensional F32 tensor. Throws unless it has this size and is finite.
std::vector<float> load_vector(const TensorMap& tensors, std::string_view name, std::size_t size);
Tensor vector_tensor(const std::vector<float>& values);
// A one-dimensional I32 tensor of routes, where -1 stands for SIZE_MAX, the label of a negative. Throws
// unless it has this size and each value is allowed.
enum class Negatives { kRefused, kAllowed };
std::vector<std::size_t> load_labels(const TensorMap& tensors, std::string_view name, std::size_t size,
                                     std::size_t routes, Negatives negatives = Negatives::kRefused);
Tensor labels_tensor(std::span<const std::size_t> labels);
// The extent of a tensor's last dimension, for sizes that only the file knows.
std::size_t last_extent(const TensorMap& tensors, std::string_view name);

}  // namespace turnout::routing
