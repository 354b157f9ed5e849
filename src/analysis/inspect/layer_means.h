#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "routing/heads/default/example_space.h"
#include "routing/router/view.h"

namespace turnout::analysis {

// Texts as a router's model reads them, to be whitened afresh, whatever the router's method.
class LayerMeans {
 public:
  // The router runs a model, and outlives this.
  explicit LayerMeans(const Router& router);

  // Adds a row for each example that has a text to read, and returns their places among `examples`.
  std::vector<std::size_t> add(std::span<const Example* const> examples, std::string_view task,
                               const ProgressCallback& progress);

  // The default method's space for these rows, which have one of `labels` each.
  routing::ExampleSpace fit_space(std::span<const std::size_t> rows, std::span<const std::size_t> labels,
                                  std::size_t routes) const;
  // Returns the rows in that space, as unit vectors.
  routing::Matrix place(const routing::ExampleSpace& space, std::span<const std::size_t> rows) const;

  std::size_t size() const { return layers_[0].rows(); }
  ThreadPool& pool() const { return routing::model_of(router_)->pool; }

 private:
  const Router& router_;
  std::vector<inference::Tap> taps_;
  std::vector<routing::Matrix> layers_;  // by tap, with rows of unit length
};

}  // namespace turnout::analysis
