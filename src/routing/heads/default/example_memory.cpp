#include "routing/heads/default/example_memory.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.h"

namespace turnout::routing {

ExampleMemory::ExampleMemory(ExampleIndex index, RouteSymbols symbols)
    : fitted_(std::make_shared<const ExampleIndex>(std::move(index))),
      fitted_symbols_(std::move(symbols)),
      route_of_column_(fitted_->routes()),
      learned_(fitted_->vector_size(), fitted_->routes()),
      learned_symbols_(RouteSymbols().renumbered({}, fitted_->routes())) {
  std::iota(route_of_column_.begin(), route_of_column_.end(), 0);
  tally(fitted_->routes());
}

ExampleMemory::ExampleMemory(const TensorMap& tensors, bool revised, std::size_t size, std::size_t columns,
                             std::size_t routes)
    : ExampleMemory({under_prefix(tensors, "index."), size, columns},
                    {under_prefix(tensors, "symbols."), columns}) {
  if (!revised) return;
  const TensorMap learned = under_prefix(tensors, "learned.");
  is_revised_ = true;
  route_of_column_ = load_routes(learned, "columns", columns, routes);
  hidden_ = copy_tensor<std::int64_t>(learned, "hidden", {tensor_named(learned, "hidden").elements()});
  learned_ = LearnedRows(learned, size, routes);
  learned_symbols_ = RouteSymbols(under_prefix(learned, "symbols."), routes);
  if (std::ranges::adjacent_find(hidden_, std::greater_equal()) != hidden_.end() ||
      (!hidden_.empty() && (hidden_.front() < 0 || hidden_.back() >= fitted_->entries()))) {
    fail("its removed examples are out of order");
  }
  tally(routes);
}

void ExampleMemory::tally(std::size_t routes) {
  const ExampleIndex& index = *fitted_;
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
  for (std::size_t route = 0; route < routes; ++route) counts_[route] += learned_.count(route);
  if (std::ranges::count(counts_, 0) > 0) fail("one of its routes has no example");
}

TensorMap ExampleMemory::tensors() const {
  TensorMap tensors;
  add_with_prefix(tensors, "index.", fitted_->tensors(hidden_));
  add_with_prefix(tensors, "symbols.", fitted_symbols_.tensors());
  if (!is_revised_) return tensors;
  add_with_prefix(tensors, "learned.", learned_.tensors());
  add_with_prefix(tensors, "learned.symbols.", learned_symbols_.tensors());
  tensors["learned.columns"] = routes_tensor(route_of_column_);
  tensors["learned.hidden"] = Tensor::of(hidden_, {hidden_.size()});
  return tensors;
}

// While the routes still have their present numbers.
void ExampleMemory::revise_symbols(const Revision& revision, std::span<const NewRow> rows) {
  for (std::size_t route = 0; route < routes(); ++route) {
    if (revision.future[route] == kNoRoute) {
      for (const std::size_t column : columns_of(route))
        fitted_symbols_.remove(column, fitted_symbols_.of(column));
    } else if (!revision.forgotten.empty()) {
      for (const std::size_t column : columns_of(route))
        fitted_symbols_.remove(column, revision.forgotten[route]);
      learned_symbols_.remove(route, revision.forgotten[route]);
    }
  }
  learned_symbols_ = learned_symbols_.renumbered(revision.future, revision.former.size());
  for (const NewRow& row : rows) {
    if (row.route != kNoRoute) learned_symbols_.add(row.route, row.symbols);
  }
}

ExampleMemory ExampleMemory::revised(const Revision& revision, std::span<const NewRow> rows) const {
  ExampleMemory next = *this;
  next.is_revised_ = true;
  next.revise_symbols(revision, rows);
  for (std::size_t& route : next.route_of_column_) {
    if (route != kNoRoute) route = revision.future[route];
  }
  for (std::int64_t entry = 0; !revision.removed.empty() && entry < fitted_->entries(); ++entry) {
    if (std::ranges::binary_search(revision.removed, fitted_->row_of(entry))) next.hidden_.push_back(entry);
  }
  std::ranges::sort(next.hidden_);

  std::vector<LearnedRows::Row> added;
  added.reserve(rows.size());
  for (const NewRow& row : rows)
    added.push_back(
        {{row.vector.values.data(), row.vector.scale}, row.route, revision.first_row + added.size()});
  next.learned_ = learned_.revised(revision, added);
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
  if (!is_revised_) return fitted_->scan(query, routes, pool);
  std::vector<std::size_t> columns;
  for (const std::size_t route : routes) std::ranges::copy(columns_of(route), std::back_inserter(columns));
  std::vector<Match> matches = fitted_->scan(query, columns, pool);
  drop_hidden(matches);
  for (Match& match : matches) match.route = route_of_column_[match.route];
  return matches;
}

std::vector<ExampleMemory::Match> ExampleMemory::scan_negatives(const ExampleIndex::Query& query) const {
  std::vector<Match> matches = fitted_->scan(query, {&kNoRoute, 1}, nullptr);
  drop_hidden(matches);
  return matches;
}

std::size_t ExampleMemory::row_of(const Match& match) const {
  return is_learned(match) ? learned_.at(match.entry).number : fitted_->row_of(match.entry);
}

std::vector<float> ExampleMemory::cosines_among(std::span<const Match> matches, ThreadPool* pool) const {
  std::vector<ExampleIndex::Vector> vectors(matches.size());
  std::ranges::transform(matches, vectors.begin(), [this](const Match& match) {
    return is_learned(match) ? learned_.at(match.entry).vector : fitted_->vector_of(match.entry);
  });
  return routing::cosines_among(vectors, fitted_->vector_size(), pool);
}

bool ExampleMemory::has_symbol(std::size_t route, std::int32_t symbol) const {
  const auto has_it = [&](std::size_t column) { return fitted_symbols_.has(column, symbol); };
  return std::ranges::any_of(columns_of(route), has_it) || learned_symbols_.has(route, symbol);
}

float ExampleMemory::unfamiliar_share(std::size_t route, std::span<const std::int32_t> symbols) const {
  const auto unfamiliar =
      std::ranges::count_if(symbols, [&](std::int32_t symbol) { return !has_symbol(route, symbol); });
  return symbols.empty() ? 0 : static_cast<float>(unfamiliar) / static_cast<float>(symbols.size());
}

}  // namespace turnout::routing
