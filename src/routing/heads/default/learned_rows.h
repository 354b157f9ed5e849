#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "routing/heads/default/example_index.h"
#include "routing/heads/head.h"

namespace turnout::routing {

// The vectors that a head has learned since its fit, oldest first. Versions share them in blocks, so that a
// lesson copies only the blocks that it changes. Their entries are negative, and later rows have lower ones,
// so that the latest wins a tie.
class LearnedRows {
 public:
  using Match = ExampleIndex::Match;

  struct Row {
    ExampleIndex::Vector vector;
    std::size_t route;  // kNoRoute for a negative
    std::size_t number;
  };

  // Changing either changes the decisions of routers that have learned more than kMaxScanned rows.
  static constexpr std::size_t kMaxScanned = 4096;
  static constexpr std::size_t kCandidates = 512;

  LearnedRows(std::size_t vector_size, std::size_t routes) : size_(vector_size), counts_(routes) {}
  LearnedRows(const TensorMap& tensors, std::size_t vector_size, std::size_t routes);
  TensorMap tensors() const;

  // The added rows' routes have their new numbers.
  LearnedRows updated(const HeadUpdate& update, std::span<const Row> added) const;

  std::size_t count(std::size_t route) const { return counts_[route]; }
  Row at(std::int64_t entry) const;
  // Throws if there is none of that number.
  Row numbered(std::size_t number) const;

  // The query's match with every row, oldest first.
  std::vector<Match> scan(const ExampleIndex::Query& query) const;
  // The same up to kMaxScanned rows. Past that, with the kCandidates whose sketches are nearest and any that
  // tie with the last, so that a row which has the query's vector is always among them.
  std::vector<Match> search(const ExampleIndex::Query& query) const;

 private:
  struct Block;

  // Their vectors are copied, unless they lie one after another in what `owner` keeps alive.
  void append(std::span<const Row> rows, const std::shared_ptr<const void>& owner = {});

  std::size_t size_;
  std::vector<std::shared_ptr<const Block>> blocks_;  // none is empty
  std::vector<std::size_t> counts_;                   // by route
  std::size_t total_ = 0;
};

}  // namespace turnout::routing
