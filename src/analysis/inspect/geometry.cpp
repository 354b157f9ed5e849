#include "analysis/inspect/geometry.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/inspect/space.h"
#include "analysis/inspect/token_norms.h"
#include "inference/backbone/feature_stream.h"
#include "routing/linalg/whitening.h"
#include "routing/router/view.h"

namespace turnout::analysis {
namespace {

constexpr std::size_t kPaperComponents = 16;

// Drops the examples that give no tokens.
std::vector<inference::Prompt> read_prompts(const Router& router, std::vector<Example>& examples) {
  std::vector<inference::Prompt> prompts;
  std::vector<Example> readable;
  for (Example& example : examples) {
    routing::Reading reading =
        routing::read_text(routing::model_of(router)->model.tokenizer, routing::recipe_of(router),
                           routing::text_of(example.request));
    if (reading.empty) continue;
    prompts.push_back(std::move(reading.prompt));
    readable.push_back(std::move(example));
  }
  examples = std::move(readable);
  return prompts;
}

// Returns 0 for a head that has no space, or takes the features as they come.
std::size_t own_dimensions(const routing::Head& head, const inference::ModelShape& shape) {
  std::vector<float> values(inference::feature_size(shape, head.taps()));
  std::iota(values.begin(), values.end(), 1.F);
  const std::vector<float> placed = head.placed({values, 1});
  return placed == values ? 0 : placed.size();
}

// The deepest hidden state, pooled as the head pools it if that gives one vector.
inference::Tap raw_tap(const routing::Head& head, const inference::ModelShape& shape) {
  const int layer = inference::deepest_layer(head.taps());
  for (const inference::Tap& tap : head.taps()) {
    const bool is_vector =
        tap.site == inference::Site::kHidden && inference::feature_size(shape, tap) == shape.width(tap.site);
    if (tap.layer == layer && is_vector) return tap;
  }
  return {layer};
}

std::vector<inference::Tap> norm_taps(int layers) {
  std::vector<inference::Tap> taps;
  for (int layer = 0; layer <= layers; ++layer) {
    taps.push_back({layer, inference::Site::kHidden, inference::Pooling::kNormHistogram});
    if (layer > 0) taps.push_back({layer, inference::Site::kQuery, inference::Pooling::kNormHistogram});
  }
  return taps;
}

// Where a recipe keeps its prefix out of the pool, that prefix is fixed, and one prompt speaks for all.
void add_unpooled_first_token(const inference::Backbone& backbone, inference::Prompt prompt,
                              const std::vector<inference::Tap>& taps, std::span<NormTally> tallies) {
  prompt.pool_begin = 0;
  const std::vector<float> values = inference::extract_features(backbone, {&prompt, 1}, taps);
  for (std::size_t i = 0; i < taps.size(); ++i) {
    tallies[i].add_first_token(
        values[i * inference::NormHistogram::kSize + inference::NormHistogram::kFirst]);
  }
}

// Lists the routes, and returns how many examples each has.
std::vector<std::size_t> count_routes(std::span<const Example> sample, std::vector<std::string>& routes) {
  std::vector<std::size_t> sizes;
  for (const Example& example : sample) {
    if (routes.empty() || routes.back() != example.route) {
      routes.push_back(*example.route);
      sizes.push_back(0);
    }
    ++sizes.back();
  }
  routes.resize(std::min(routes.size(), kMaxMappedRoutes));
  return sizes;
}

}  // namespace

std::optional<Geometry> measure_geometry(const Router& router, std::vector<Example> sample,
                                         const ProgressCallback& progress) {
  const std::vector<inference::Prompt> prompts = read_prompts(router, sample);
  if (prompts.size() < 2) return std::nullopt;
  const inference::Backbone& backbone = *routing::model_of(router)->backbone;
  const routing::Head& head = *routing::stages_of(router).back().head;
  ThreadPool& pool = routing::model_of(router)->pool;

  const inference::Tap raw = raw_tap(head, backbone.shape());
  routing::Matrix before(prompts.size(), backbone.shape().width(inference::Site::kHidden));
  routing::Matrix after(prompts.size(), own_dimensions(head, backbone.shape()));
  const bool own_space = after.columns() > 0;
  // Other engines pool no histograms.
  const std::vector<inference::Tap> norms = routing::model_of(router)->model.backend->external()
                                                ? std::vector<inference::Tap>()
                                                : norm_taps(raw.layer);
  std::vector<NormTally> tallies(norms.size());
  std::vector<inference::Tap> taps = norms;
  taps.push_back(raw);
  if (own_space) taps.insert(taps.end(), head.taps().begin(), head.taps().end());

  const auto take = [&](std::size_t first, std::span<const inference::Features> batch) {
    pool.for_each(tallies.size(), [&](std::size_t tap) {
      for (std::size_t i = 0; i < batch.size(); ++i) {
        tallies[tap].add(batch[i].values.subspan(tap * inference::NormHistogram::kSize), batch[i].tokens,
                         prompts[first + i].pool_begin == 0);
      }
    });
    pool.for_each(batch.size(), [&](std::size_t i) {
      const std::span<const float> values =
          batch[i].values.subspan(norms.size() * inference::NormHistogram::kSize);
      std::ranges::copy(values.first(before.columns()), before[first + i].begin());
      if (!own_space) return;
      std::ranges::copy(head.placed(prompts[first + i].features(values.subspan(before.columns()))),
                        after[first + i].begin());
    });
  };
  const inference::FeatureStream stream{*routing::model_of(router)->backbone,
                                        routing::model_of(router)->pool.threads(), progress};
  stream.run(prompts, taps, "reading examples", take);
  if (prompts[0].pool_begin > 0 && !norms.empty())
    add_unpooled_first_token(backbone, prompts[0], norms, tallies);

  if (!own_space) {
    // Whitening nearly as many components as there are rows makes all rows equally far apart.
    after = routing::fit_pca_whitening(before, std::min(kPaperComponents, prompts.size() / 2), pool)
                .apply(before, pool);
  }
  Geometry geometry;
  geometry.examples = sample.size();
  geometry.fitted_on = own_space ? router.count_trained_on(sample) : sample.size();
  geometry.layer = raw.layer;
  geometry.own_space = own_space;
  const std::vector<std::size_t> sizes = count_routes(sample, geometry.routes);
  geometry.before = measure_space(std::move(before), sizes, pool);
  geometry.after = measure_space(std::move(after), sizes, pool);
  for (std::size_t i = 0; i < norms.size(); ++i) {
    TokenNorms& found = geometry.token_norms.emplace_back(tallies[i].result());
    found.layer = norms[i].layer;
    found.site = norms[i].site == inference::Site::kHidden ? "hidden" : "query";
  }
  return geometry;
}

}  // namespace turnout::analysis
