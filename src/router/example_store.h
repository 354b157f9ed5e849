#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "heads/head.h"
#include "router/training_set.h"
#include "turnout/decision.h"

namespace turnout {

// What a router was fitted on, as the tensors of docs/router-file.md, in the order in which its heads saw
// them.
class ExampleStore {
 public:
  ExampleStore() = default;
  explicit ExampleStore(const TrainingSet& set);
  // Throws if the tensors disagree with one another.
  ExampleStore(TensorMap tensors, std::size_t routes);

  TensorMap tensors(bool with_texts) const;
  // `future` has each route's new place, or kNoRoute if it goes with its rows. The rows that stay keep their
  // ids, and those that are added count on from the highest.
  ExampleStore revised(std::span<const std::size_t> future, std::span<const TrainingSet::Row> added) const;

  Neighbour neighbour(const NearRow& near, const std::vector<std::string>& routes) const;
  std::size_t count_of(std::span<const Example> examples) const;

  std::size_t size() const { return tensors_.empty() ? 0 : tensors_.at("id").elements(); }
  bool has_texts() const { return tensors_.contains("text.strings"); }
  Request request(std::size_t row) const;    // only if has_texts()
  std::size_t route(std::size_t row) const;  // or kNoRoute
  Origin origin(std::size_t row) const;

 private:
  TensorMap tensors_;
};

}  // namespace turnout
