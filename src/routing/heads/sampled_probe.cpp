#include <algorithm>
#include <cmath>
#include <utility>

#include "base/random.h"
#include "inference/kernels/dispatch.h"
#include "routing/heads/head.h"
#include "routing/heads/probe.h"
#include "routing/linalg/solvers.h"

namespace turnout::routing {
namespace {

// One route's rows, and the routes that they are scored against, itself first.
struct RouteBatch {
  Matrix rows;
  std::vector<std::size_t> routes{};
  Matrix errors{};  // [rows][routes]
  double loss = 0;
};

std::vector<RouteBatch> draw_batches(const Matrix& rows, std::span<const std::size_t> labels,
                                     std::size_t routes, std::size_t nearest, std::size_t drawn,
                                     ThreadPool& pool) {
  std::vector<std::vector<std::size_t>> members(routes);
  Matrix centres(routes, rows.columns());
  for (std::size_t row = 0; row < labels.size(); ++row) {
    members[labels[row]].push_back(row);
    kernels::active().add(centres[labels[row]].data(), rows[row].data(), rows.columns());
  }
  for (std::size_t route = 0; route < routes; ++route) set_length(centres[route], 1);
  Matrix cosines = multiply(centres, centres.transposed(), pool);

  std::vector<RouteBatch> batches;
  Random random(0);
  for (std::size_t route = 0; route < routes; ++route) {
    cosines[route][route] = 2;
    std::vector<std::size_t> chosen = best_routes(cosines[route], 1 + nearest);
    while (chosen.size() < 1 + nearest + drawn) {
      if (const std::size_t other = random.below(routes); std::ranges::find(chosen, other) == chosen.end())
        chosen.push_back(other);
    }
    Matrix errors(members[route].size(), chosen.size());
    batches.push_back({rows.select_rows(members[route]), std::move(chosen), std::move(errors)});
  }
  return batches;
}

// `offsets` raise the logits of the drawn routes by the logarithm of how many each stands for.
void score(std::span<const float> weights, std::span<const float> offsets, float row_weight,
           RouteBatch& batch) {
  const kernels::Kernels& kernels = kernels::active();
  const std::size_t features = batch.rows.columns();
  batch.loss = 0;
  for (std::size_t row = 0; row < batch.rows.rows(); ++row) {
    const std::span<float> logits = batch.errors[row];
    for (std::size_t i = 0; i < logits.size(); ++i)
      logits[i] =
          offsets[i] + kernels.dot(batch.rows[row].data(), &weights[batch.routes[i] * features], features);
    const float own = logits[0];
    batch.loss += row_weight * (kernels.softmax(logits.data(), logits.size()) - own);
    logits[0] -= 1;
    for (float& error : logits) error *= row_weight;
  }
}

// Threads share out the features, so that each slope is summed in one order.
void add_slopes(std::span<const RouteBatch> batches, std::span<float> gradient, ThreadPool& pool) {
  constexpr std::size_t kFeaturesPerTask = 192;
  const kernels::Kernels& kernels = kernels::active();
  const std::size_t features = batches[0].rows.columns();
  pool.for_ranges(features, kFeaturesPerTask, [&](std::size_t begin, std::size_t end) {
    Matrix slopes(batches[0].routes.size(), end - begin);
    for (const RouteBatch& batch : batches) {
      kernels.float_product({.a = batch.errors.data(),
                             .a_row_stride = 1,
                             .a_depth_stride = batch.errors.stride(),
                             .b = batch.rows.data() + begin,
                             .b_stride = batch.rows.stride(),
                             .out = slopes.data(),
                             .out_stride = slopes.stride(),
                             .rows = slopes.rows(),
                             .depth = batch.rows.rows(),
                             .columns = end - begin});
      for (std::size_t i = 0; i < slopes.rows(); ++i)
        kernels.add(&gradient[batch.routes[i] * features + begin], slopes[i].data(), end - begin);
    }
  });
}

}  // namespace

Probe fit_sampled_probe(Matrix rows, std::span<const std::size_t> labels, std::size_t routes,
                        const ProbeOptions& options, ThreadPool& pool, std::size_t rivals) {
  const std::size_t features = rows.columns();
  const std::size_t drawn = (rivals + 3) / 4;
  const std::size_t nearest = rivals - drawn;
  std::vector<RouteBatch> batches = draw_batches(rows, labels, routes, nearest, drawn, pool);
  rows = {};
  std::vector<float> offsets(1 + nearest);
  offsets.resize(1 + rivals, std::log(static_cast<float>(routes - 1 - nearest) / static_cast<float>(drawn)));
  const std::vector<float> weight_of = route_weights(labels, routes, options);

  // The parameters are each route's weights in turn.
  const auto objective = [&](std::span<const float> weights, std::span<float> gradient) {
    pool.for_each(routes,
                  [&](std::size_t route) { score(weights, offsets, weight_of[route], batches[route]); });
    std::ranges::copy(weights, gradient.begin());
    add_slopes(batches, gradient, pool);
    double loss = 0;
    for (std::size_t route = 0; route < routes; ++route) {
      const float* own = &weights[route * features];
      loss += batches[route].loss + kernels::active().dot(own, own, features) / 2.0;
    }
    return loss;
  };
  // With thousands of thin routes a longer history would be most of training's memory.
  constexpr int kHistory = 3;
  const std::vector<float> weights =
      minimise(objective, std::vector<float>(routes * features), options.tolerance, kHistory);
  Matrix by_route(0, features);
  for (std::size_t route = 0; route < routes; ++route)
    by_route.append_row(std::span(weights).subspan(route * features, features));
  return {by_route.transposed(), std::vector<float>(routes)};
}

}  // namespace turnout::routing
