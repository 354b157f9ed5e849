#include "analysis/inspect/layer_means.h"

#include <algorithm>
#include <utility>

#include "inference/backbone/feature_stream.h"
#include "routing/router/recipes.h"
#include "turnout/error.h"

namespace turnout {
namespace {

// The head's own taps if they are a few layers' means, and otherwise the mean of its deepest layer.
std::vector<Tap> mean_taps(const std::vector<Tap>& taps) {
  constexpr std::size_t kMostLayers = 4;
  const auto is_mean = [](const Tap& tap) { return tap == Tap{tap.layer}; };
  if (taps.size() <= kMostLayers && std::ranges::all_of(taps, is_mean)) return taps;
  return {Tap{deepest_layer(taps)}};
}

}  // namespace

LayerMeans::LayerMeans(const Router::State& state)
    : state_(state),
      taps_(mean_taps(state.stages.back().head->taps())),
      layers_(taps_.size(), Matrix(0, state.loaded->engine->shape().width(Site::kHidden))) {}

std::vector<std::size_t> LayerMeans::add(std::span<const Example* const> examples, std::string_view task,
                                         const ProgressCallback& progress) {
  std::vector<Prompt> prompts;
  std::vector<std::size_t> readable;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    try {
      prompts.push_back(read_example(state_, *examples[i]).prompt);
    } catch (const Error&) {
      continue;  // it gives no tokens
    }
    readable.push_back(i);
  }
  const FeatureStream stream{*state_.loaded->engine, pool().threads(), progress};
  stream.run(prompts, taps_, task, [&](std::size_t /*first*/, std::span<const Features> batch) {
    for (const Features& features : batch) {
      for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
        Matrix& layer = layers_[tap];
        layer.append_row(features.values.subspan(tap * layer.columns(), layer.columns()));
        set_length(layer[layer.rows() - 1], 1);
      }
    }
  });
  return readable;
}

ExampleSpace LayerMeans::fit_space(std::span<const std::size_t> rows, std::span<const std::size_t> labels,
                                   std::size_t routes) const {
  const Matrix none(0, layers_[0].columns());
  std::vector<Whitening> whitenings;
  whitenings.reserve(layers_.size());
  for (const Matrix& layer : layers_) {
    whitenings.push_back(fit_route_whitening(layer.select_rows(rows), labels, routes, {none, none}, pool()));
  }
  return {std::move(whitenings), layer_lengths(layers_.size(), rows.size())};
}

Matrix LayerMeans::place(const ExampleSpace& space, std::span<const std::size_t> rows) const {
  std::vector<const Matrix*> features;
  features.reserve(layers_.size());
  for (const Matrix& layer : layers_) features.push_back(&layer);
  return space.place(features, rows, pool());
}

}  // namespace turnout
