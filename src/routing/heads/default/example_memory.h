// The examples that the default method's head looks up: those that it was fitted on, which versions of a
// router share, and what has been learned and removed since.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "routing/heads/default/example_index.h"
#include "routing/heads/default/learned_rows.h"
#include "routing/heads/default/route_tokens.h"
#include "routing/heads/head.h"

namespace turnout::routing {

// Routes are numbered as they are now. Those of the fit, which the probe scores, are called columns.
class ExampleMemory {
 public:
  using Match = ExampleIndex::Match;

  struct NewRow {
    ExampleIndex::Query vector;
    std::size_t route;  // kNoRoute for a negative
    std::vector<std::int32_t> token_ids;
  };

  ExampleMemory(ExampleIndex index, RouteTokens token_ids);
  // Reads "index.*", "symbols.*" and, if `updated`, "learned.*".
  ExampleMemory(const TensorMap& tensors, bool updated, std::size_t size, std::size_t columns,
                std::size_t routes);
  TensorMap tensors() const;

  ExampleMemory updated(const HeadUpdate& update, std::span<const NewRow> rows) const;
  bool is_updated() const { return is_updated_; }

  std::size_t routes() const { return counts_.size(); }
  std::size_t count(std::size_t route) const { return counts_[route]; }
  float mean_fitted_count() const {
    return static_cast<float>(fitted_->entries()) / static_cast<float>(route_of_column_.size());
  }
  // Returns kNoRoute if the column's route was removed.
  std::size_t route_of_column(std::size_t column) const { return route_of_column_[column]; }
  std::span<const std::size_t> columns_of(std::size_t route) const {
    return std::span(columns_).subspan(column_starts_[route],
                                       column_starts_[route + 1] - column_starts_[route]);
  }

  // The query's match with every fitted row of some routes, and of no route.
  std::vector<Match> scan_fitted(const ExampleIndex::Query& query, std::span<const std::size_t> routes,
                                 ThreadPool* pool) const;
  std::vector<Match> scan_negatives(const ExampleIndex::Query& query) const;
  const LearnedRows& learned() const { return learned_; }

  static bool is_learned(const Match& match) { return match.entry < 0; }
  std::size_t row_of(const Match& match) const;
  ExampleIndex::Vector vector_of(const Match& match) const;
  std::vector<float> cosines_among(std::span<const Match> matches, ThreadPool* pool) const;
  bool has_token(std::size_t route, std::int32_t token_id) const;
  // The share of the token ids that no row of the route has.
  float unfamiliar_share(std::size_t route, std::span<const std::int32_t> token_ids) const;

 private:
  void update_tokens(const HeadUpdate& update, std::span<const NewRow> rows);
  void tally(std::size_t routes);
  void drop_hidden(std::vector<Match>& matches) const;

  std::shared_ptr<const ExampleIndex> fitted_;
  RouteTokens fitted_tokens_;  // by column
  bool is_updated_ = false;
  std::vector<std::size_t> route_of_column_;
  std::vector<std::int64_t> hidden_;  // the entries of fitted rows that were removed, ascending
  LearnedRows learned_;
  RouteTokens learned_tokens_;

  // These are by route, and tally() derives them from the members above.
  std::vector<std::size_t> counts_;
  std::vector<std::size_t> columns_;
  std::vector<std::size_t> column_starts_;
};

}  // namespace turnout::routing
