#include "routing/heads/default/learned_rows.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "routing/linalg/sketch.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kRowsInBlock = 256;

std::int64_t entry_at(std::size_t block, std::size_t place) {
  return -1 - static_cast<std::int64_t>(block * kRowsInBlock + place);
}

}  // namespace

struct LearnedRows::Block {
  std::vector<Row> rows;  // by ascending number; their vectors lie one after another
  std::vector<Sketch> sketches;
  std::shared_ptr<const void> owner;  // of the vectors
};

LearnedRows::LearnedRows(const TensorMap& tensors, std::size_t vector_size, std::size_t routes)
    : LearnedRows(vector_size, routes) {
  const std::size_t count = tensor_named(tensors, "rows").elements();
  const Tensor& vectors = tensor_named(tensors, "vectors", "I8", {count, size_});
  const auto* const values = reinterpret_cast<const std::int8_t*>(vectors.bytes.data());
  const std::vector<float> scales = load_vector(tensors, "scales", count);
  const std::vector<std::size_t> labels = load_labels(tensors, "routes", count, routes, Negatives::kAllowed);
  const std::vector<std::int64_t> numbers = copy_tensor<std::int64_t>(tensors, "rows", {count});
  std::vector<Row> rows(count);
  for (std::size_t i = 0; i < count; ++i)
    rows[i] = {{values + i * size_, scales[i]}, labels[i], static_cast<std::size_t>(numbers[i])};
  append(rows, vectors.owner);
}

TensorMap LearnedRows::tensors() const {
  std::vector<std::int8_t> values;
  std::vector<float> scales;
  std::vector<std::size_t> routes;
  std::vector<std::int64_t> numbers;
  values.reserve(total_ * size_);
  for (const auto& block : blocks_) {
    for (const auto& [vector, route, number] : block->rows) {
      values.insert(values.end(), vector.values, vector.values + size_);
      scales.push_back(vector.scale);
      routes.push_back(route);
      numbers.push_back(static_cast<std::int64_t>(number));
    }
  }
  return {{"vectors", Tensor::of(std::move(values), {total_, size_})},
          {"scales", vector_tensor(scales)},
          {"routes", labels_tensor(routes)},
          {"rows", Tensor::of(std::move(numbers), {total_})}};
}

void LearnedRows::append(std::span<const Row> rows, const std::shared_ptr<const void>& owner) {
  for (std::size_t first = 0; first < rows.size(); first += kRowsInBlock) {
    const std::span<const Row> part = rows.subspan(first, std::min(kRowsInBlock, rows.size() - first));
    const auto block = std::make_shared<Block>();
    const auto copy = std::make_shared<std::vector<std::int8_t>>();
    if (!owner) copy->reserve(part.size() * size_);
    block->rows.assign(part.begin(), part.end());
    for (auto& [vector, route, number] : block->rows) {
      if (!owner) vector.values = &*copy->insert(copy->end(), vector.values, vector.values + size_);
      block->sketches.push_back(sketch_of({vector.values, size_}));
      if (route != kNoRoute) ++counts_[route];
    }
    block->owner = owner ? owner : copy;
    blocks_.push_back(block);
  }
  total_ += rows.size();
}

LearnedRows LearnedRows::updated(const HeadUpdate& update, std::span<const Row> added) const {
  const auto new_route = [&](std::size_t route) {
    return route == kNoRoute ? route : update.new_route[route];
  };
  const auto is_removed = [&](const Row& row) {
    return std::ranges::binary_search(update.removed, row.number);
  };
  LearnedRows next(size_, update.old_route.size());
  bool keeps_numbers = true;
  for (std::size_t route = 0; route < counts_.size(); ++route) {
    keeps_numbers = keeps_numbers && new_route(route) == route;
    if (new_route(route) != kNoRoute) next.counts_[new_route(route)] += counts_[route];
  }
  next.blocks_.reserve(blocks_.size() + 1);
  for (const auto& block : blocks_) {
    const std::size_t count = block->rows.size();
    const bool takes_added = block == blocks_.back() && count < kRowsInBlock && !added.empty();
    const bool loses_rows = !update.removed.empty() && std::ranges::any_of(block->rows, is_removed);
    if (takes_added || loses_rows) {
      std::vector<Row> rows;
      for (Row row : block->rows) {
        row.route = new_route(row.route);
        if (row.route != kNoRoute) --next.counts_[row.route];
        if (!is_removed(row)) rows.push_back(row);
      }
      if (takes_added) rows.insert(rows.end(), added.begin(), added.end());
      if (takes_added) added = {};
      next.append(rows);
      continue;
    }
    next.total_ += count;
    next.blocks_.push_back(block);
    if (keeps_numbers) continue;
    const auto renumbered = std::make_shared<Block>(*block);
    for (Row& row : renumbered->rows) row.route = new_route(row.route);
    next.blocks_.back() = renumbered;
  }
  next.append(added);
  return next;
}

LearnedRows::Row LearnedRows::at(std::int64_t entry) const {
  const auto place = static_cast<std::size_t>(-1 - entry);
  return blocks_[place / kRowsInBlock]->rows[place % kRowsInBlock];
}

LearnedRows::Row LearnedRows::numbered(std::size_t number) const {
  const auto block = std::ranges::lower_bound(blocks_, number, {},
                                              [](const auto& each) { return each->rows.back().number; });
  if (block != blocks_.end()) {
    const auto found = std::ranges::find((*block)->rows, number, &Row::number);
    if (found != (*block)->rows.end()) return *found;
  }
  fail("the router refers to an example that it lacks; train it again");
}

std::vector<LearnedRows::Match> LearnedRows::scan(const ExampleIndex::Query& query) const {
  std::vector<Match> matches;
  matches.reserve(total_);
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const std::vector<Row>& rows = blocks_[i]->rows;
    std::array<std::int32_t, kRowsInBlock> sums{};
    kernels::active().dot_byte_rows(query.values.data(), rows[0].vector.values, rows.size(), size_,
                                    sums.data());
    for (std::size_t place = 0; place < rows.size(); ++place) {
      matches.push_back({entry_at(i, place), rows[place].route,
                         static_cast<float>(sums[place]) * query.scale * rows[place].vector.scale});
    }
  }
  return matches;
}

std::vector<LearnedRows::Match> LearnedRows::search(const ExampleIndex::Query& query) const {
  if (total_ <= kMaxScanned) return scan(query);
  const Sketch sketch = sketch_of(query.values);
  // The limit falls as nearer rows are met, so that most rows cost one comparison.
  std::size_t limit = kSketchBits;
  std::size_t within_limit = 0;
  std::array<std::size_t, kSketchBits + 1> counts{};  // by distance
  std::vector<std::pair<std::size_t, std::int64_t>> met;
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    for (const auto& [place, distance] : sketches_near(sketch, blocks_[i]->sketches, limit)) {
      if (distance > limit) continue;
      met.emplace_back(distance, entry_at(i, place));
      ++counts[distance];
      for (++within_limit; within_limit - counts[limit] >= kCandidates;) within_limit -= counts[limit--];
    }
  }
  std::vector<Match> matches;
  matches.reserve(within_limit);
  for (const auto& [distance, entry] : met) {
    if (distance > limit) continue;
    const Row row = at(entry);
    std::int32_t sum = 0;
    kernels::active().dot_byte_rows(query.values.data(), row.vector.values, 1, size_, &sum);
    matches.push_back({entry, row.route, static_cast<float>(sum) * query.scale * row.vector.scale});
  }
  return matches;
}

}  // namespace turnout::routing
