#include "analysis/compare/costs.h"

#include <algorithm>

#include "analysis/compare/stopwatch.h"
#include "routing/router/view.h"

namespace turnout::analysis {

void measure_size(const Router& router, Standing& standing) {
  for (const routing::Stage& stage : routing::stages_of(router)) {
    standing.parameters += stage.head->parameters();
    for (const auto& [name, tensor] : stage.head->tensors())
      standing.head_bytes += name.starts_with(routing::kRefitPrefix) ? 0 : tensor.bytes.size();
  }
  standing.model_bytes = inference::weights_per_layer(routing::model_of(router)->model.shape) *
                         router.info().layers *
                         (router.info().precision == Precision::kInt8 ? 1 : sizeof(float));
}

Latency measure_latency(const Router& router, std::span<const Request> requests) {
  const routing::Head& last = *routing::stages_of(router).back().head;
  router.route(requests[0], {.early_exit = false});  // brings the weights into memory

  Stopwatch whole;
  for (const Request& request : requests) whole.time([&] { return router.route(request); });

  Stopwatch tokenize;
  Stopwatch model;
  Stopwatch transform;
  Stopwatch scoring;
  for (const Request& request : requests) {
    const routing::Reading reading = tokenize.time([&] {
      return routing::read_text(routing::model_of(router)->model.tokenizer, routing::recipe_of(router),
                                routing::text_of(request));
    });
    if (reading.empty) continue;
    const std::vector<float> values = model.time([&] {
      return inference::extract_features(*routing::model_of(router)->backbone, {&reading.prompt, 1},
                                         last.taps());
    });
    scoring.time([&] { return last.score(reading.prompt.features(values)); });
    transform.time([&] { return last.placed(reading.prompt.features(values)); });
  }
  return {.tokenize = tokenize.median(),
          .model = model.median(),
          .transform = transform.median(),
          .head = std::max(scoring.median() - transform.median(), 0.0),
          .whole = whole.median(),
          .whole_mean = whole.mean()};
}

}  // namespace turnout::analysis
