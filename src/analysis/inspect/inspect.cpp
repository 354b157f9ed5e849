#include <algorithm>

#include "analysis/eval/sample.h"
#include "analysis/inspect/geometry.h"
#include "analysis/inspect/space.h"
#include "base/fail.h"
#include "routing/router/view.h"
#include "turnout/inspection.h"

namespace turnout {

using namespace analysis;

namespace {

constexpr std::size_t kMinSample = 4;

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
    add_geometry(router, examples, options, progress, inspection);
  } else {
    inspection.notes.emplace_back("The router asks an LLM and runs no model itself, so it has no geometry.");
  }
  if (options.advise) inspection.advice = advise(router, examples, {.seed = options.seed}, progress);
  return inspection;
}

}  // namespace turnout
