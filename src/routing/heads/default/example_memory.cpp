#include "routing/heads/default/example_memory.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.h"

namespace turnout::routing {

ExampleMemory::ExampleMemory(ExampleIndex index, RouteTokens token_ids)
    : fitted_(std::make_shared<const ExampleIndex>(std::move(index))),
      fitted_tokens_(std::move(token_ids)),
      route_of_column_(indices(fitted_->routes())),
      learned_(fitted_->vector_size(), fitted_->routes()),
      learned_tokens_(RouteTokens().renumbered({}, fitted_->routes())) {
  tally(fitted_->routes());
}

ExampleMemory::ExampleMemory(const TensorMap& tensors, bool updated, std::size_t size, std::size_t columns,
                             std::size_t routes)
    : ExampleMemory({under_prefix(tensors, "index."), size, columns},
                    {under_prefix(tensors, "symbols."), columns}) {
  if (!updated) return;
  const TensorMap learned = under_prefix(tensors, "learned.");
  is_updated_ = true;
  route_of_column_ = load_labels(learned, "columns", columns, routes, Negatives::kAllowed);
  hidden_ = copy_tensor<std::int64_t>(learned, "hidden", {tensor_named(learned, "hidden").elements()});
  learned_ = LearnedRows(learned, size, routes);
  learned_tokens_ = RouteTokens(under_prefix(learned, "symbols."), routes);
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
  add_with_prefix(tensors, "symbols.", fitted_tokens_.tensors());
  if (!is_updated_) return tensors;
  add_with_prefix(tensors, "learned.", learned_.tensors());
  add_with_prefix(tensors, "learned.symbols.", learned_tokens_.tensors());
  tensors["learned.columns"] = labels_tensor(route_of_column_);
  tensors["learned.hidden"] = Tensor::of(hidden_, {hidden_.size()});
  return tensors;
}

// Call this while the routes still have their old numbers.
void ExampleMemory::update_tokens(const HeadUpdate& update, std::span<const NewRow> rows) {
  for (std::size_t route = 0; route < routes(); ++route) {
    if (update.new_route[route] == kNoRoute) {
      for (const std::size_t column : columns_of(route))
        fitted_tokens_.remove(column, fitted_tokens_.of(column));
    } else if (!update.dropped_tokens.empty()) {
      for (const std::size_t column : columns_of(route))
        fitted_tokens_.remove(column, update.dropped_tokens[route]);
      learned_tokens_.remove(route, update.dropped_tokens[route]);
    }
  }
  learned_tokens_ = learned_tokens_.renumbered(update.new_route, update.old_route.size());
  for (const NewRow& row : rows) {
    if (row.route != kNoRoute) learned_tokens_.add(row.route, row.token_ids);
  }
}

ExampleMemory ExampleMemory::updated(const HeadUpdate& update, std::span<const NewRow> rows) const {
  ExampleMemory next = *this;
  next.is_updated_ = true;
  next.update_tokens(update, rows);
  for (std::size_t& route : next.route_of_column_) {
    if (route != kNoRoute) route = update.new_route[route];
  }
  for (std::int64_t entry = 0; !update.removed.empty() && entry < fitted_->entries(); ++entry) {
    if (std::ranges::binary_search(update.removed, fitted_->row_of(entry))) next.hidden_.push_back(entry);
  }
  std::ranges::sort(next.hidden_);

  std::vector<LearnedRows::Row> added;
  added.reserve(rows.size());
  for (const NewRow& row : rows)
    added.push_back(
        {{row.vector.values.data(), row.vector.scale}, row.route, update.first_row + added.size()});
  next.learned_ = learned_.updated(update, added);
  next.tally(update.old_route.size());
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
  if (!is_updated_) return fitted_->scan(query, routes, pool);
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

ExampleIndex::Vector ExampleMemory::vector_of(const Match& match) const {
  return is_learned(match) ? learned_.at(match.entry).vector : fitted_->vector_of(match.entry);
}

std::vector<float> ExampleMemory::cosines_among(std::span<const Match> matches, ThreadPool* pool) const {
  std::vector<ExampleIndex::Vector> vectors(matches.size());
  std::ranges::transform(matches, vectors.begin(), [this](const Match& match) { return vector_of(match); });
  return routing::cosines_among(vectors, fitted_->vector_size(), pool);
}

bool ExampleMemory::has_token(std::size_t route, std::int32_t token_id) const {
  const auto has_it = [&](std::size_t column) { return fitted_tokens_.has(column, token_id); };
  return std::ranges::any_of(columns_of(route), has_it) || learned_tokens_.has(route, token_id);
}

float ExampleMemory::unfamiliar_share(std::size_t route, std::span<const std::int32_t> token_ids) const {
  const auto unfamiliar =
      std::ranges::count_if(token_ids, [&](std::int32_t token_id) { return !has_token(route, token_id); });
  return token_ids.empty() ? 0 : static_cast<float>(unfamiliar) / static_cast<float>(token_ids.size());
}

}  // namespace turnout::routing
