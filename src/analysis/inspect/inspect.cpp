#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/eval/sample.h"
#include "analysis/inspect/space.h"
#include "analysis/inspect/token_norms.h"
#include "base/fail.h"
#include "inference/backbone/feature_stream.h"
#include "routing/linalg/whitening.h"
#include "routing/router/outcome_method.h"
#include "routing/router/view.h"
#include "turnout/inspection.h"

namespace turnout {

using namespace analysis;

namespace {

using inference::NormHistogram;
using inference::Site;
using inference::Tap;

constexpr std::size_t kPaperComponents = 16;
constexpr std::size_t kMinSample = 4;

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
Tap raw_tap(const routing::Head& head, const inference::ModelShape& shape) {
  const int layer = inference::deepest_layer(head.taps());
  for (const Tap& tap : head.taps()) {
    const bool is_vector =
        tap.site == Site::kHidden && inference::feature_size(shape, tap) == shape.width(tap.site);
    if (tap.layer == layer && is_vector) return tap;
  }
  return {layer};
}

std::vector<Tap> norm_taps(int layers) {
  std::vector<Tap> taps;
  for (int layer = 0; layer <= layers; ++layer) {
    taps.push_back({layer, Site::kHidden, inference::Pooling::kNormHistogram});
    if (layer > 0) taps.push_back({layer, Site::kQuery, inference::Pooling::kNormHistogram});
  }
  return taps;
}

// Where a recipe keeps its prefix out of the pool, that prefix is fixed, and one prompt speaks for all.
void add_unpooled_first_token(const inference::Backbone& backbone, inference::Prompt prompt,
                              const std::vector<Tap>& taps, std::span<NormTally> tallies) {
  prompt.pool_begin = 0;
  const std::vector<float> values = inference::extract_features(backbone, {&prompt, 1}, taps);
  for (std::size_t i = 0; i < taps.size(); ++i) {
    tallies[i].add_first_token(values[i * NormHistogram::kSize + NormHistogram::kFirst]);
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

// Measures it in one pass of the router's model over a balanced_sample(). Returns nothing if fewer than two
// examples have a text that the model can read.
std::optional<Geometry> measure_geometry(const Router& router, std::vector<Example> sample,
                                         const ProgressCallback& progress) {
  const std::vector<inference::Prompt> prompts = read_prompts(router, sample);
  if (prompts.size() < 2) return std::nullopt;
  const inference::Backbone& backbone = *routing::model_of(router)->backbone;
  const routing::Head& head = *routing::stages_of(router).back().head;
  ThreadPool& pool = routing::model_of(router)->pool;

  const Tap raw = raw_tap(head, backbone.shape());
  routing::Matrix before(prompts.size(), backbone.shape().width(Site::kHidden));
  routing::Matrix after(prompts.size(), own_dimensions(head, backbone.shape()));
  const bool own_space = after.columns() > 0;
  // Other engines pool no histograms.
  const bool is_external = routing::model_of(router)->model.backend->external() != nullptr;
  const std::vector<Tap> norms = is_external ? std::vector<Tap>() : norm_taps(raw.layer);
  std::vector<NormTally> tallies(norms.size());
  std::vector<Tap> taps = norms;
  taps.push_back(raw);
  if (own_space) taps.insert(taps.end(), head.taps().begin(), head.taps().end());

  const auto take = [&](std::size_t first, std::span<const inference::Features> batch) {
    pool.for_each(tallies.size(), [&](std::size_t tap) {
      for (std::size_t i = 0; i < batch.size(); ++i) {
        tallies[tap].add(batch[i].values.subspan(tap * NormHistogram::kSize), batch[i].tokens,
                         prompts[first + i].pool_begin == 0);
      }
    });
    pool.for_each(batch.size(), [&](std::size_t i) {
      const std::span<const float> values = batch[i].values.subspan(norms.size() * NormHistogram::kSize);
      std::ranges::copy(values.first(before.columns()), before[first + i].begin());
      if (!own_space) return;
      std::ranges::copy(head.placed(prompts[first + i].features(values.subspan(before.columns()))),
                        after[first + i].begin());
    });
  };
  inference::FeatureStream{backbone, pool.threads(), progress}.run(prompts, taps, "reading examples", take);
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
    found.site = norms[i].site == Site::kHidden ? "hidden" : "query";
  }
  return geometry;
}

std::size_t bytes_of(const TensorMap& tensors) {
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.bytes.size();
  return bytes;
}

StageInfo describe_stage(const routing::Head& head, const inference::ModelShape& shape) {
  return {std::string(head.kind()), inference::deepest_layer(head.taps()),
          inference::feature_size(shape, head.taps()), head.parameters(), bytes_of(head.tensors())};
}

std::string describe_spaces(const Geometry& geometry, const RouterInfo& info) {
  std::string after = "the router's own space";
  if (!geometry.own_space) {
    after = "a PCA-whitening of that, fitted here for comparison: this router does not use it";
  } else if (const auto set = info.settings.find("transform");
             set != info.settings.end() && set->second != "whiten") {
    after += fmt::format(", which with transform={} is not whitened", set->second);
  }
  return fmt::format("Before whitening is the hidden state of layer {}, pooled over tokens. After is {}.",
                     geometry.layer, after);
}

void add_geometry(const Router& router, std::span<const Example> examples, const InspectOptions& options,
                  const ProgressCallback& progress, Inspection& inspection) {
  const bool is_stored = examples.empty();
  const std::vector<Example> stored = is_stored ? stored_examples(router) : std::vector<Example>();
  std::vector<std::string>& notes = inspection.notes;
  if (is_stored) examples = stored;
  if (is_stored && examples.size() < 2) {
    notes.push_back(fmt::format("The router {}; give it labelled data to measure its geometry on.",
                                routing::examples_of(router).has_texts()
                                    ? "has fewer than two examples"
                                    : "was saved without its examples' texts"));
    return;
  }
  inspection.geometry =
      measure_geometry(router, balanced_sample(examples, options.sample, options.seed), progress);
  if (!inspection.geometry) {
    fail("the geometry needs two examples or more that have both a route and a text; give it others");
  }
  Geometry& geometry = *inspection.geometry;
  if (is_stored) geometry.fitted_on = geometry.examples;

  notes.push_back(fmt::format("Measured on {} of the {} {} examples.", geometry.examples, examples.size(),
                              is_stored ? "stored" : "given"));
  notes.push_back(describe_spaces(geometry, inspection.info));
  if (!geometry.own_space) {
    notes.emplace_back("The whitening was fitted on these same examples, without their labels.");
  } else if (geometry.fitted_on > 0) {
    notes.push_back(fmt::format(
        "The whitening was fitted on {} of these examples, which flatters it; give others for a fair figure.",
        geometry.fitted_on == geometry.examples ? "all" : std::to_string(geometry.fitted_on)));
  }
  if (geometry.routes.size() == kMaxMappedRoutes) {
    notes.push_back(fmt::format("Only the first {} routes are compared with one another.", kMaxMappedRoutes));
  }
}

}  // namespace

Inspection inspect(const Router& router, std::span<const Example> examples, const InspectOptions& options,
                   const ProgressCallback& progress) {
  if (options.sample < kMinSample) {
    fail<UsageError>("a sample of {} examples is too small; ask for {} or more", options.sample, kMinSample);
  }
  if (!examples.empty())
    routing::refuse_outcome_router(router.info(), "check examples", "leave them out, or use `turnout eval`");
  routing::require_labels(examples);
  Inspection inspection;
  inspection.info = router.info();
  inspection.example_bytes = bytes_of(routing::examples_of(router).tensors(true));
  if (routing::model_of(router) != nullptr) {
    for (const routing::Stage& stage : routing::stages_of(router)) {
      inspection.stages.push_back(describe_stage(*stage.head, routing::model_of(router)->backbone->shape()));
    }
    if (const auto& maker = routing::outside_engine_of(router)) {
      inspection.notes.push_back(
          fmt::format("Its features were made on {} in {}; the precision above is for our own engine.",
                      maker->info.engine, maker->info.number_type));
    }
    if (inspection.info.outcomes) return inspection;
    add_geometry(router, examples, options, progress, inspection);
  } else {
    inspection.notes.emplace_back("The router asks an LLM and runs no model itself, so it has no geometry.");
  }
  if (options.advise) inspection.advice = advise(router, examples, {.seed = options.seed}, progress);
  return inspection;
}

}  // namespace turnout
