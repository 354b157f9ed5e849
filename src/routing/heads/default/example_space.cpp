#include "routing/heads/default/example_space.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"

namespace turnout::routing {

ExampleSpace::ExampleSpace(std::vector<Whitening> layers, std::vector<float> lengths, Traffic traffic)
    : lengths_(std::move(lengths)), traffic_(std::move(traffic)) {
  for (Whitening& layer : layers)
    layers_.push_back({std::move(layer.mean), HalfMatrix(std::move(layer.projection))});
}

ExampleSpace ExampleSpace::load(const TensorMap& tensors, std::size_t layers, std::size_t width) {
  ExampleSpace space({}, load_vector(tensors, "lengths", layers));
  for (std::size_t layer = 0; layer < layers; ++layer) {
    Whitening whitening = Whitening::load(under_prefix(tensors, fmt::format("{}.", layer)), width);
    if (whitening.projection.columns() != width) fail("a layer's whitening is not square");
    space.layers_.push_back({std::move(whitening.mean), HalfMatrix(std::move(whitening.projection))});
  }
  if (const TensorMap traffic = under_prefix(tensors, "traffic."); !traffic.empty())
    space.traffic_ = {std::make_shared<const TrafficMap>(traffic, width),
                      load_vector(traffic, "length", 1)[0]};
  return space;
}

TensorMap ExampleSpace::tensors() const {
  TensorMap tensors{{"lengths", vector_tensor(lengths_)}};
  for (std::size_t layer = 0; layer < layers_.size(); ++layer)
    add_with_prefix(tensors, fmt::format("{}.", layer), layers_[layer].whole().tensors());
  if (traffic_.map) {
    add_with_prefix(tensors, "traffic.", traffic_.map->tensors());
    tensors["traffic.length"] = vector_tensor({traffic_.length});
  }
  return tensors;
}

bool ExampleSpace::rests_on_last_layer() const {
  constexpr float kNearlyAll = 0.98F;  // layer_lengths() gives the last of several 0.96 at the most
  return lengths_.back() > kNearlyAll;
}

void ExampleSpace::add_coordinates(std::span<const float> last_layer, std::span<float> placed) const {
  if (!traffic_.map) return;
  std::vector<float> unit(last_layer.begin(), last_layer.end());
  set_length(unit, 1);
  traffic_.map->locate(unit, traffic_.length, placed.subspan(size_of_layers()));
  set_length(placed, 1);
}

std::vector<float> ExampleSpace::place(std::span<const float> features, ThreadPool* pool) const {
  const std::size_t width = layers_[0].mean.size();
  std::vector<float> placed(size());
  share_work(pool, layers_.size(), [&](std::size_t layer) {
    std::vector<float> centred(&features[layer * width], &features[layer * width] + width);
    set_length(centred, 1);
    for (std::size_t i = 0; i < width; ++i) centred[i] -= layers_[layer].mean[i];
    const std::span<float> part = std::span(placed).subspan(layer * width, width);
    layers_[layer].projection.multiply(centred, part);
    set_length(part, lengths_[layer]);
  });
  add_coordinates(features.last(width), placed);
  return placed;
}

Matrix ExampleSpace::place(std::span<const Matrix* const> features, std::span<const std::size_t> rows,
                           ThreadPool& pool) const {
  const std::size_t width = layers_[0].mean.size();
  Matrix placed(rows.size(), size());
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    Matrix whitened = layers_[layer].whole().apply(features[layer]->select_rows(rows), pool);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      set_length(whitened[row], lengths_[layer]);
      std::copy_n(whitened[row].begin(), width, &placed[row][layer * width]);
    }
  }
  pool.for_each(rows.size(),
                [&](std::size_t row) { add_coordinates((*features.back())[rows[row]], placed[row]); });
  return placed;
}

std::vector<float> layer_lengths(std::size_t layers, std::size_t rows) {
  std::vector<float> lengths(layers, 1);
  for (std::size_t layer = 0; layer + 1 < layers; ++layer) {
    lengths[layer] = static_cast<float>(std::sqrt(trust_in(rows) / static_cast<double>(layers - 1)));
  }
  set_length(lengths, 1);
  return lengths;
}

std::vector<float> plain_lengths(std::size_t layers) {
  constexpr float kShort = 0.15F;
  std::vector<float> lengths(layers - 1, kShort);
  lengths.push_back(1);
  set_length(lengths, 1);
  return lengths;
}

}  // namespace turnout::routing
