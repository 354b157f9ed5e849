#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "routing/linalg/matrix.h"

namespace turnout::routing {

// Unit vectors rounded to bytes, a quarter of the memory and of the time to scan, and grouped by route.
class ExampleIndex {
 public:
  struct Query {
    std::vector<std::int8_t> values;
    float scale = 0;
  };
  struct Match {
    std::int64_t entry;  // negative for one that an ExampleMemory has learned
    std::size_t route;
    float cosine;

    bool is_before(const Match& other) const {
      return cosine > other.cosine || (cosine == other.cosine && entry < other.entry);
    }
  };
  struct Vector {
    const std::int8_t* values;
    float scale;
  };

  // `labels` may hold kNoRoute. `rows` are the numbers by which the caller knows the vectors.
  ExampleIndex(const Matrix& vectors, std::span<const std::size_t> labels, std::span<const std::size_t> rows,
               std::size_t routes);
  ExampleIndex(const TensorMap& tensors, std::size_t size, std::size_t routes);
  // The vectors of the `erased` entries are written as zeros.
  TensorMap tensors(std::span<const std::int64_t> erased = {}) const;

  static Query round(std::span<const float> vector);

  // The query's match with every entry of some routes, which may be kNoRoute.
  std::vector<Match> scan(const Query& query, std::span<const std::size_t> routes, ThreadPool* pool) const;
  Vector vector_of(std::int64_t entry) const { return {values_of(entry), scales_[entry]}; }
  std::size_t row_of(std::int64_t entry) const { return static_cast<std::size_t>(rows_[entry]); }
  std::size_t route_of(std::int64_t entry) const;
  std::int64_t entries() const { return std::ssize(rows_); }
  std::size_t routes() const { return starts_.size() - 2; }
  std::size_t vector_size() const { return size_; }
  std::size_t count(std::size_t route) const {
    return static_cast<std::size_t>(starts_[route + 1] - starts_[route]);
  }

 private:
  const std::int8_t* values_of(std::size_t entry) const {
    return reinterpret_cast<const std::int8_t*>(values_.bytes.data()) + entry * size_;
  }

  std::size_t size_;
  Tensor values_;
  std::vector<float> scales_;
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> starts_;  // of each route's entries, then of the negatives', then their end
};

// [vectors][vectors], filled below the diagonal.
std::vector<float> cosines_among(std::span<const ExampleIndex::Vector> vectors, std::size_t size,
                                 ThreadPool* pool);

// Leaves the `count` nearest, in order.
void keep_nearest(std::vector<ExampleIndex::Match>& matches, std::size_t count);

}  // namespace turnout::routing
