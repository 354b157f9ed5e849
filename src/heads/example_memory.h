// The examples that the default method's head looks up: those that it was fitted on, which versions of a
// router share, and what has been learned and removed since.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "heads/example_index.h"
#include "heads/head.h"
#include "heads/route_symbols.h"

namespace turnout {

// Routes are numbered as they are now. Those of the fit, which the probe scores, are called columns.
class ExampleMemory {
 public:
  using Match = ExampleIndex::Match;

  struct NewRow {
    ExampleIndex::Query vector;
    std::size_t route;  // or kNoRoute
    std::vector<std::int32_t> symbols;
  };

  ExampleMemory(ExampleIndex index, RouteSymbols symbols);
  // Reads "index.*", "symbols.*" and, if `revised`, "learned.*".
  ExampleMemory(const TensorMap& tensors, bool revised, std::size_t size, std::size_t columns,
                std::size_t routes);
  TensorMap tensors() const;

  ExampleMemory revised(const Revision& revision, std::span<const NewRow> rows) const;
  bool is_revised() const { return is_revised_; }

  std::size_t routes() const { return counts_.size(); }
  std::size_t count(std::size_t route) const { return counts_[route]; }
  float mean_fitted_count() const {
    return static_cast<float>(fitted_->index.entries()) / static_cast<float>(route_of_column_.size());
  }
  std::size_t route_of_column(std::size_t column) const { return route_of_column_[column]; }  // or kNoRoute
  std::span<const std::size_t> columns_of(std::size_t route) const {
    return std::span(columns_).subspan(column_starts_[route],
                                       column_starts_[route + 1] - column_starts_[route]);
  }

  // The query's match with every fitted row of some routes, of no route, and with every learned row.
  std::vector<Match> scan_fitted(const ExampleIndex::Query& query, std::span<const std::size_t> routes,
                                 ThreadPool* pool) const;
  std::vector<Match> scan_negatives(const ExampleIndex::Query& query) const;
  std::vector<Match> scan_learned(const ExampleIndex::Query& query) const;

  // Later rows have lower entries, so that the latest wins a tie.
  static bool is_learned(const Match& match) { return match.entry < 0; }
  std::size_t row_of(const Match& match) const;
  std::vector<float> cosines_among(std::span<const Match> matches, ThreadPool* pool) const;
  // The share of the symbols that no row of the route has.
  float unfamiliar_share(std::size_t route, std::span<const std::int32_t> symbols) const;

 private:
  struct Fitted {
    ExampleIndex index;
    RouteSymbols symbols;
  };

  using Block = std::vector<std::int8_t>;
  static constexpr std::size_t kRowsInBlock = 256;

  ExampleMemory() = default;

  void append(const std::int8_t* values, float scale, std::size_t route, std::int64_t row);
  void append_vector(const std::int8_t* values);
  const std::int8_t* learned_vector(std::size_t place) const;
  void start_unrevised();
  void tally(std::size_t routes);
  void drop_hidden(std::vector<Match>& matches) const;
  std::size_t size() const { return fitted_->index.vector_size(); }

  std::shared_ptr<const Fitted> fitted_;
  bool is_revised_ = false;
  std::vector<std::size_t> route_of_column_;
  std::vector<std::int64_t> hidden_;  // the entries of fitted rows that were removed, ascending

  // The learned rows, oldest first. Versions share the whole blocks of vectors, so that a lesson copies few.
  std::vector<std::shared_ptr<const Block>> blocks_;
  Block last_block_;
  std::vector<float> scales_;
  std::vector<std::size_t> labels_;
  std::vector<std::int64_t> rows_;
  RouteSymbols symbols_;

  // By route, from the above.
  std::vector<std::size_t> counts_;
  std::vector<std::size_t> columns_;
  std::vector<std::size_t> column_starts_;
};

}  // namespace turnout
