#pragma once

#include <memory>
#include <span>
#include <vector>

#include "routing/heads/default/traffic_map.h"
#include "routing/linalg/half_matrix.h"
#include "routing/linalg/whitening.h"

namespace turnout::routing {

// Maps the means of a few layers to one vector of unit length, where texts of one route lie close together:
// each mean is brought to unit length, whitened, and given its layer's share of the length. Any map of the
// traffic then adds the coordinates of the last layer's mean.
class ExampleSpace {
 public:
  struct Traffic {
    std::shared_ptr<const TrafficMap> map;  // null for none
    float length;                           // of its coordinates at the most, where the layers have 1
  };

  // The whitenings are square.
  ExampleSpace(std::vector<Whitening> layers, std::vector<float> lengths, Traffic traffic = {});
  static ExampleSpace load(const TensorMap& tensors, std::size_t layers, std::size_t width);
  TensorMap tensors() const;

  // The layers' values come first in a vector.
  std::size_t size_of_layers() const { return layers_.size() * layers_[0].mean.size(); }
  std::size_t size() const { return size_of_layers() + (traffic_.map ? traffic_.map->size() : 0); }
  // Whether any layers but the last are too short to matter to a cosine.
  bool rests_on_last_layer() const;
  const std::shared_ptr<const TrafficMap>& traffic_map() const { return traffic_.map; }
  std::vector<float> place(std::span<const float> features, ThreadPool* pool = nullptr) const;
  // The same for the chosen rows of one matrix a layer, whose rows are already of unit length.
  Matrix place(std::span<const Matrix* const> features, std::span<const std::size_t> rows,
               ThreadPool& pool) const;

 private:
  struct Layer {
    std::vector<float> mean;
    HalfMatrix projection;

    Whitening whole() const { return {mean, projection.whole()}; }
  };

  void add_coordinates(std::span<const float> last_layer, std::span<float> placed) const;

  std::vector<Layer> layers_;
  std::vector<float> lengths_;
  Traffic traffic_;
};

// The last layer weighs as much as all the others together, and more if there are few rows to whiten them.
std::vector<float> layer_lengths(std::size_t layers, std::size_t rows);
// The last layer all but alone. The others are just long enough to be read back from a rounded vector.
std::vector<float> plain_lengths(std::size_t layers);

}  // namespace turnout::routing
