#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "features/tap.h"

namespace turnout {

struct Scores {
  std::vector<float> routes;  // their softmax is the method's own probabilities
  float scope = 0;            // on any scale; higher means more like the examples
};

// Turns one prompt's features into a score for each route. Immutable and thread-safe.
class Head {
 public:
  virtual ~Head() = default;

  // The name by which load_head() knows it.
  virtual std::string_view kind() const = 0;
  virtual const std::vector<Tap>& taps() const = 0;
  virtual Scores score(const Features& features) const = 0;
  virtual TensorMap tensors() const = 0;
};

// What a router file has of a head. Loaders check the tensors against the rest.
struct SavedHead {
  std::string_view kind;
  std::vector<Tap> taps;
  TensorMap tensors;
  ModelShape shape;
  std::size_t routes = 0;
};

}  // namespace turnout
