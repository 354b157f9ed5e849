#include "analysis/inspect/layer_means.h"

#include <algorithm>
#include <utility>

#include "inference/backbone/feature_stream.h"

namespace turnout::analysis {
namespace {

// The head's own taps if they are a few layers' means, and otherwise the mean of its deepest layer.
std::vector<inference::Tap> mean_taps(const std::vector<inference::Tap>& taps) {
  constexpr std::size_t kMaxLayers = 4;
  const auto is_mean = [](const inference::Tap& tap) { return tap == inference::Tap{tap.layer}; };
  if (taps.size() <= kMaxLayers && std::ranges::all_of(taps, is_mean)) return taps;
  return {inference::Tap{inference::deepest_layer(taps)}};
}

}  // namespace

LayerMeans::LayerMeans(const Router& router)
    : router_(router),
      taps_(mean_taps(routing::stages_of(router).back().head->taps())),
      layers_(
          taps_.size(),
          routing::Matrix(0, routing::model_of(router)->backbone->shape().width(inference::Site::kHidden))) {}

std::vector<std::size_t> LayerMeans::add(std::span<const Example* const> examples, std::string_view task,
                                         const ProgressCallback& progress) {
  const inference::LoadedModel& model = *routing::model_of(router_);
  std::vector<inference::Prompt> prompts;
  std::vector<std::size_t> readable;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    routing::Reading reading =
        routing::read_request(model.model.tokenizer, routing::recipe_of(router_), examples[i]->request);
    if (reading.empty) continue;
    prompts.push_back(std::move(reading.prompt));
    readable.push_back(i);
  }
  const inference::FeatureStream stream{*model.backbone, pool().threads(), progress};
  stream.run(prompts, taps_, task, [&](std::size_t /*first*/, std::span<const inference::Features> batch) {
    for (const inference::Features& features : batch) {
      for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
        routing::Matrix& layer = layers_[tap];
        layer.append_row(features.values.subspan(tap * layer.columns(), layer.columns()));
        routing::set_length(layer[layer.rows() - 1], 1);
      }
    }
  });
  return readable;
}

routing::ExampleSpace LayerMeans::fit_space(std::span<const std::size_t> rows,
                                            std::span<const std::size_t> labels, std::size_t routes) const {
  const routing::Matrix none(0, layers_[0].columns());
  std::vector<routing::Whitening> whitenings;
  whitenings.reserve(layers_.size());
  for (const routing::Matrix& layer : layers_) {
    whitenings.push_back(
        routing::fit_route_whitening(layer.select_rows(rows), labels, routes, {none, none}, pool()));
  }
  return {std::move(whitenings), routing::layer_lengths(layers_.size(), rows.size())};
}

routing::Matrix LayerMeans::place(const routing::ExampleSpace& space,
                                  std::span<const std::size_t> rows) const {
  std::vector<const routing::Matrix*> features;
  features.reserve(layers_.size());
  for (const routing::Matrix& layer : layers_) features.push_back(&layer);
  return space.place(features, rows, pool());
}

}  // namespace turnout::analysis
