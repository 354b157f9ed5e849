#include "routing/heads/default/example_index.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "routing/heads/head.h"

namespace turnout::routing {

ExampleIndex::ExampleIndex(const Matrix& vectors, std::span<const std::size_t> labels,
                           std::span<const std::size_t> rows, std::size_t routes)
    : size_(vectors.columns()), scales_(labels.size()), rows_(labels.size()), starts_(routes + 2) {
  for (const std::size_t label : labels) ++starts_[std::min(label, routes) + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<std::int64_t> next = starts_;
  std::vector<std::int8_t> values(labels.size() * size_);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto entry = static_cast<std::size_t>(next[std::min(labels[i], routes)]++);
    const Query rounded = round(vectors[i]);
    std::copy(rounded.values.begin(), rounded.values.end(), &values[entry * size_]);
    scales_[entry] = rounded.scale;
    rows_[entry] = static_cast<std::int64_t>(rows[i]);
  }
  values_ = Tensor::of(std::move(values), {labels.size(), size_});
}

ExampleIndex::ExampleIndex(const TensorMap& tensors, std::size_t size, std::size_t routes)
    : size_(size),
      values_(tensor_named(tensors, "vectors", "I8", {last_extent(tensors, "scales"), size})),
      scales_(load_vector(tensors, "scales", values_.shape[0])),
      rows_(copy_tensor<std::int64_t>(tensors, "rows", {scales_.size()})),
      starts_(copy_tensor<std::int64_t>(tensors, "starts", {routes + 2})) {
  const bool every_route_has_entries =
      std::adjacent_find(starts_.begin(), starts_.end() - 1, std::greater_equal()) == starts_.end() - 1;
  if (starts_[0] != 0 || !every_route_has_entries || starts_[routes] > starts_.back() ||
      starts_.back() != std::ssize(scales_)) {
    fail("its examples are not in order of route");
  }
}

TensorMap ExampleIndex::tensors(std::span<const std::int64_t> erased) const {
  Tensor vectors = values_;
  if (!erased.empty()) {
    std::vector<std::int8_t> values(values_of(0), values_of(scales_.size()));
    for (const std::int64_t entry : erased) std::fill_n(&values[entry * size_], size_, 0);
    vectors = Tensor::of(std::move(values), values_.shape);
  }
  return {{"vectors", vectors},
          {"scales", vector_tensor(scales_)},
          {"rows", Tensor::of(rows_, {rows_.size()})},
          {"starts", Tensor::of(starts_, {starts_.size()})}};
}

std::size_t ExampleIndex::route_of(std::int64_t entry) const {
  const std::size_t group = std::ranges::upper_bound(starts_, entry) - starts_.begin() - 1;
  return group < routes() ? group : kNoRoute;
}

ExampleIndex::Query ExampleIndex::round(std::span<const float> vector) {
  // Magnitudes of floats compare as their bits do, and a maximum of integers vectorises.
  std::int32_t peak_bits = 0;
  for (const float value : vector)
    peak_bits = std::max(peak_bits, std::bit_cast<std::int32_t>(value) & INT32_MAX);
  const auto peak = std::bit_cast<float>(peak_bits);
  Query query{std::vector<std::int8_t>(vector.size())};
  if (!std::isnormal(peak) ||
      !std::isfinite(kernels::active().dot(vector.data(), vector.data(), vector.size())))
    return query;
  constexpr float kRounder = 0x1.8p23F;
  const float inverse = 127 / peak;
  std::ranges::transform(vector, query.values.begin(), [inverse](float value) {
    return static_cast<std::int8_t>(value * inverse + kRounder - kRounder);
  });
  // The scale restores unit length exactly, so that cosines stay those of real vectors.
  const std::int32_t squares =
      kernels::active().dot_bytes(query.values.data(), query.values.data(), vector.size());
  query.scale = 1 / std::sqrt(static_cast<float>(squares));
  return query;
}

std::vector<ExampleIndex::Match> ExampleIndex::scan(const Query& query, std::span<const std::size_t> routes,
                                                    ThreadPool* pool) const {
  const auto group_of = [this](std::size_t route) { return std::min(route, starts_.size() - 2); };
  const auto entries_before = [&](std::size_t place) {
    std::size_t entries = 0;
    for (const std::size_t route : routes.first(place)) entries += count(group_of(route));
    return entries;
  };
  std::vector<Match> matches(entries_before(routes.size()));
  share_work(pool, routes.size(), [&](std::size_t place) {
    const std::size_t group = group_of(routes[place]);
    const auto first = static_cast<std::size_t>(starts_[group]);
    thread_local kernels::Buffer<std::int32_t> scratch;
    std::int32_t* const sums = at_least(scratch, count(group));
    kernels::active().dot_byte_rows(query.values.data(), values_of(first), count(group), size_, sums);
    Match* const found = matches.data() + entries_before(place);
    for (std::size_t i = 0; i < count(group); ++i)
      found[i] = {static_cast<std::int64_t>(first + i), routes[place],
                  static_cast<float>(sums[i]) * query.scale * scales_[first + i]};
  });
  return matches;
}

std::vector<float> cosines_among(std::span<const ExampleIndex::Vector> vectors, std::size_t size,
                                 ThreadPool* pool) {
  const std::size_t count = vectors.size();
  std::vector<float> cosines(count * count);
  // Each thread gathers the vectors for itself, and takes every other row of the triangle.
  const std::size_t shares = pool != nullptr ? 2 : 1;
  share_work(pool, shares, [&](std::size_t share) {
    thread_local kernels::Buffer<std::int8_t> scratch;
    std::int8_t* const together = at_least(scratch, count * size);
    std::vector<std::int32_t> sums(count);
    for (std::size_t i = 0; i < count; ++i) {
      std::copy_n(vectors[i].values, size, together + i * size);
      if (i % shares != share) continue;
      kernels::active().dot_byte_rows(together + i * size, together, i, size, sums.data());
      for (std::size_t j = 0; j < i; ++j)
        cosines[i * count + j] = static_cast<float>(sums[j]) * vectors[i].scale * vectors[j].scale;
    }
  });
  return cosines;
}

void keep_nearest(std::vector<ExampleIndex::Match>& matches, std::size_t count) {
  const auto is_nearer = [](const auto& a, const auto& b) { return a.is_before(b); };
  // A heap is quicker for a few, and selection for more.
  constexpr std::size_t kFew = 8;
  const auto end = matches.begin() + static_cast<std::ptrdiff_t>(std::min(count, matches.size()));
  if (count <= kFew) {
    std::partial_sort(matches.begin(), end, matches.end(), is_nearer);
  } else {
    std::nth_element(matches.begin(), end, matches.end(), is_nearer);
    std::sort(matches.begin(), end, is_nearer);
  }
  matches.erase(end, matches.end());
}

}  // namespace turnout::routing
