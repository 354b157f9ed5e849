#include "heads/example_memory.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "kernels/dispatch.h"

namespace turnout {
namespace {

// A file has -1 for kNoRoute.
Tensor routes_tensor(std::span<const std::size_t> routes) {
  std::vector<std::int32_t> stored(routes.size());
  std::ranges::transform(routes, stored.begin(),
                         [](std::size_t route) { return static_cast<std::int32_t>(route); });
  return Tensor::of(std::move(stored), {routes.size()});
}

std::vector<std::size_t> load_routes(const TensorMap& tensors, std::string_view name, std::size_t count,
                                     std::size_t routes) {
  std::vector<std::size_t> loaded;
  for (const std::int32_t route : copy_tensor<std::int32_t>(tensors, name, {count})) {
    if (route < -1 || std::cmp_greater_equal(route, routes))
      fail("what it learned names no such route as {}", route);
    loaded.push_back(route < 0 ? kNoRoute : static_cast<std::size_t>(route));
  }
  return loaded;
}

std::size_t learned_place(std::int64_t entry) {
  return static_cast<std::size_t>(-1 - entry);
}

}  // namespace

ExampleMemory::ExampleMemory(ExampleIndex index, RouteSymbols symbols)
    : fitted_(std::make_shared<const Fitted>(Fitted{std::move(index), std::move(symbols)})) {
  start_unrevised();
}

ExampleMemory::ExampleMemory(const TensorMap& tensors, bool revised, std::size_t size, std::size_t columns,
                             std::size_t routes)
    : ExampleMemory({under_prefix(tensors, "index."), size, columns},
                    {under_prefix(tensors, "symbols."), columns}) {
  if (!revised) return;
  const TensorMap learned = under_prefix(tensors, "learned.");
  const std::size_t count = tensor_named(learned, "rows").elements();
  is_revised_ = true;
  route_of_column_ = load_routes(learned, "columns", columns, routes);
  hidden_ = copy_tensor<std::int64_t>(learned, "hidden", {tensor_named(learned, "hidden").elements()});
  const std::string_view vectors = tensor_named(learned, "vectors", "I8", {count, size}).bytes;
  for (std::size_t i = 0; i < count; ++i)
    append_vector(reinterpret_cast<const std::int8_t*>(vectors.data()) + i * size);
  scales_ = load_vector(learned, "scales", count);
  labels_ = load_routes(learned, "routes", count, routes);
  rows_ = copy_tensor<std::int64_t>(learned, "rows", {count});
  symbols_ = RouteSymbols(under_prefix(learned, "symbols."), routes);
  if (std::ranges::adjacent_find(hidden_, std::greater_equal()) != hidden_.end() ||
      (!hidden_.empty() && (hidden_.front() < 0 || hidden_.back() >= fitted_->index.entries()))) {
    fail("its removed examples are out of order");
  }
  tally(routes);
}

void ExampleMemory::start_unrevised() {
  const std::size_t routes = fitted_->index.routes();
  route_of_column_.resize(routes);
  std::iota(route_of_column_.begin(), route_of_column_.end(), 0);
  symbols_ = RouteSymbols(std::vector<std::vector<std::int32_t>>(routes));
  tally(routes);
}

void ExampleMemory::tally(std::size_t routes) {
  const ExampleIndex& index = fitted_->index;
  counts_.assign(routes, 0);
  column_starts_.assign(routes + 1, 0);
  columns_.clear();
  for (std::size_t column = 0; column < route_of_column_.size(); ++column) {
    const std::size_t route = route_of_column_[column];
    if (route == kNoRoute) continue;
    counts_[route] += index.count(column);
    ++column_starts_[route + 1];
    columns_.push_back(column);
  }
  std::partial_sum(column_starts_.begin(), column_starts_.end(), column_starts_.begin());
  std::ranges::stable_sort(columns_, {}, [this](std::size_t column) { return route_of_column_[column]; });
  for (const std::int64_t entry : hidden_) {
    const std::size_t column = index.route_of(entry);
    if (column != kNoRoute && route_of_column_[column] != kNoRoute) --counts_[route_of_column_[column]];
  }
  for (const std::size_t route : labels_) {
    if (route != kNoRoute) ++counts_[route];
  }
  if (std::ranges::count(counts_, 0) > 0) fail("one of its routes has no example");
}

TensorMap ExampleMemory::tensors() const {
  TensorMap tensors;
  add_with_prefix(tensors, "index.", fitted_->index.tensors(hidden_));
  add_with_prefix(tensors, "symbols.", fitted_->symbols.tensors());
  if (!is_revised_) return tensors;
  Block values;
  values.reserve(rows_.size() * size());
  for (const auto& block : blocks_) values.insert(values.end(), block->begin(), block->end());
  values.insert(values.end(), last_block_.begin(), last_block_.end());
  add_with_prefix(tensors, "learned.symbols.", symbols_.tensors());
  add_with_prefix(tensors, "learned.",
                  {{"columns", routes_tensor(route_of_column_)},
                   {"hidden", Tensor::of(hidden_, {hidden_.size()})},
                   {"vectors", Tensor::of(std::move(values), {rows_.size(), size()})},
                   {"scales", vector_tensor(scales_)},
                   {"routes", routes_tensor(labels_)},
                   {"rows", Tensor::of(rows_, {rows_.size()})}});
  return tensors;
}

void ExampleMemory::append(const std::int8_t* values, float scale, std::size_t route, std::int64_t row) {
  append_vector(values);
  scales_.push_back(scale);
  labels_.push_back(route);
  rows_.push_back(row);
}

void ExampleMemory::append_vector(const std::int8_t* values) {
  if (last_block_.empty()) last_block_.reserve(kRowsInBlock * size());
  last_block_.insert(last_block_.end(), values, values + size());
  if (last_block_.size() == kRowsInBlock * size())
    blocks_.push_back(std::make_shared<const Block>(std::exchange(last_block_, {})));
}

const std::int8_t* ExampleMemory::learned_vector(std::size_t place) const {
  const Block& block = place / kRowsInBlock < blocks_.size() ? *blocks_[place / kRowsInBlock] : last_block_;
  return block.data() + place % kRowsInBlock * size();
}

ExampleMemory ExampleMemory::revised(const Revision& revision, std::span<const NewRow> rows) const {
  const auto future = [&](std::size_t route) { return route == kNoRoute ? route : revision.future[route]; };
  const auto is_removed = [&](std::size_t row) { return std::ranges::binary_search(revision.removed, row); };
  ExampleMemory next;
  next.fitted_ = fitted_;
  next.is_revised_ = true;
  next.route_of_column_ = route_of_column_;
  for (std::size_t& route : next.route_of_column_) route = future(route);

  next.hidden_ = hidden_;
  for (std::int64_t entry = 0; !revision.removed.empty() && entry < fitted_->index.entries(); ++entry) {
    if (is_removed(fitted_->index.row_of(entry))) next.hidden_.push_back(entry);
  }
  std::ranges::sort(next.hidden_);

  const auto first_removed = revision.removed.empty() ? rows_.end() : std::ranges::find_if(rows_, is_removed);
  const std::ptrdiff_t blocks = (first_removed - rows_.begin()) / std::ptrdiff_t{kRowsInBlock};
  const std::ptrdiff_t shared = blocks * std::ptrdiff_t{kRowsInBlock};
  next.blocks_.assign(blocks_.begin(), blocks_.begin() + blocks);
  const auto copy_start = [&](const auto& from, auto& to) {
    to.reserve(from.size() + rows.size());
    to.assign(from.begin(), from.begin() + shared);
  };
  copy_start(scales_, next.scales_);
  copy_start(labels_, next.labels_);
  copy_start(rows_, next.rows_);
  for (std::size_t& route : next.labels_) route = future(route);
  for (std::size_t i = shared; i < rows_.size(); ++i) {
    if (!is_removed(rows_[i])) next.append(learned_vector(i), scales_[i], future(labels_[i]), rows_[i]);
  }
  std::vector<std::vector<std::int32_t>> symbols(revision.former.size());
  const auto add_symbols = [&](std::size_t route, std::span<const std::int32_t> more) {
    if (route != kNoRoute) symbols[route].insert(symbols[route].end(), more.begin(), more.end());
  };
  for (std::size_t route = 0; route < routes(); ++route) add_symbols(future(route), symbols_.of(route));
  auto number = static_cast<std::int64_t>(revision.first_row);
  for (const NewRow& row : rows) {
    next.append(row.vector.values.data(), row.vector.scale, row.route, number++);
    add_symbols(row.route, row.symbols);
  }
  next.symbols_ = RouteSymbols(std::move(symbols));
  next.tally(revision.former.size());
  return next;
}

void ExampleMemory::drop_hidden(std::vector<Match>& matches) const {
  if (hidden_.empty()) return;
  std::erase_if(matches,
                [this](const Match& match) { return std::ranges::binary_search(hidden_, match.entry); });
}

std::vector<ExampleMemory::Match> ExampleMemory::scan_fitted(const ExampleIndex::Query& query,
                                                             std::span<const std::size_t> routes,
                                                             ThreadPool* pool) const {
  if (!is_revised_) return fitted_->index.scan(query, routes, pool);
  std::vector<std::size_t> columns;
  for (const std::size_t route : routes) std::ranges::copy(columns_of(route), std::back_inserter(columns));
  std::vector<Match> matches = fitted_->index.scan(query, columns, pool);
  drop_hidden(matches);
  for (Match& match : matches) match.route = route_of_column_[match.route];
  return matches;
}

std::vector<ExampleMemory::Match> ExampleMemory::scan_negatives(const ExampleIndex::Query& query) const {
  std::vector<Match> matches = fitted_->index.scan(query, {&kNoRoute, 1}, nullptr);
  drop_hidden(matches);
  return matches;
}

std::vector<ExampleMemory::Match> ExampleMemory::scan_learned(const ExampleIndex::Query& query) const {
  std::vector<std::int32_t> sums(rows_.size());
  for (std::size_t first = 0; first < sums.size(); first += kRowsInBlock) {
    kernels::active().dot_byte_rows(query.values.data(), learned_vector(first),
                                    std::min(kRowsInBlock, sums.size() - first), size(), &sums[first]);
  }
  std::vector<Match> matches(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    matches[i] = {-1 - static_cast<std::int64_t>(i), labels_[i],
                  static_cast<float>(sums[i]) * query.scale * scales_[i]};
  return matches;
}

std::size_t ExampleMemory::row_of(const Match& match) const {
  return is_learned(match) ? static_cast<std::size_t>(rows_[learned_place(match.entry)])
                           : fitted_->index.row_of(match.entry);
}

std::vector<float> ExampleMemory::cosines_among(std::span<const Match> matches, ThreadPool* pool) const {
  std::vector<ExampleIndex::Vector> vectors(matches.size());
  std::ranges::transform(matches, vectors.begin(), [this](const Match& match) -> ExampleIndex::Vector {
    if (!is_learned(match)) return fitted_->index.vector_of(match.entry);
    return {learned_vector(learned_place(match.entry)), scales_[learned_place(match.entry)]};
  });
  return turnout::cosines_among(vectors, size(), pool);
}

float ExampleMemory::unfamiliar_share(std::size_t route, std::span<const std::int32_t> symbols) const {
  const auto unfamiliar = std::ranges::count_if(symbols, [&](std::int32_t symbol) {
    const auto has_it = [&](std::size_t column) {
      return std::ranges::binary_search(fitted_->symbols.of(column), symbol);
    };
    return std::ranges::none_of(columns_of(route), has_it) &&
           !std::ranges::binary_search(symbols_.of(route), symbol);
  });
  return symbols.empty() ? 0 : static_cast<float>(unfamiliar) / static_cast<float>(symbols.size());
}

}  // namespace turnout
