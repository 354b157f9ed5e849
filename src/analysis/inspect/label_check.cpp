#include "analysis/inspect/label_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "routing/heads/fitter.h"

namespace turnout::analysis {
namespace {

using Rows = std::vector<std::size_t>;

constexpr std::size_t kCheckFolds = 5;
constexpr std::size_t kRivals = 7;
constexpr std::size_t kNeighbours = 3;
// At most this many of a route's examples are compared with a row. That keeps the work linear in the rows
// when the routes are few.
constexpr std::size_t kMaxCompared = 1000;

// A held-out row's scores: for its own route first, and then for its likeliest rivals.
struct HeldOutScores {
  std::size_t row = 0;
  Rows routes{};
  std::vector<float> scores{};
};

routing::Matrix centroids_of(const routing::Matrix& vectors, std::span<const Rows> members) {
  routing::Matrix centroids(members.size(), vectors.columns());
  for (std::size_t route = 0; route < members.size(); ++route) {
    const std::span<float> sum = centroids[route];
    for (const std::size_t row : members[route])
      std::ranges::transform(sum, vectors[row], sum.begin(), std::plus());
    routing::set_length(sum, 1);
  }
  return centroids;
}

float mean_of_nearest(std::span<float> cosines) {
  const auto end = cosines.begin() + static_cast<std::ptrdiff_t>(std::min(kNeighbours, cosines.size()));
  std::partial_sort(cosines.begin(), end, cosines.end(), std::greater());
  return std::accumulate(cosines.begin(), end, 0.F) / static_cast<float>(end - cosines.begin());
}

// A route's score is the mean of two cosines: with its centroid, and with its nearest few examples. Neither
// is swayed much by a few wrong labels, as a probe would be. The whitening sees labels, so it is fitted here
// too.
std::vector<HeldOutScores> score_held_out(const LayerMeans& means, const Rows& labels, std::size_t routes,
                                          const routing::Split& split) {
  const Rows known_labels = routing::select(labels, split.training);
  const routing::ExampleSpace space = means.fit_space(split.training, known_labels, routes);
  const routing::Matrix known = means.place(space, split.training);
  const routing::Matrix held = means.place(space, split.held_out);
  std::vector<Rows> members(routes);
  for (std::size_t i = 0; i < known_labels.size(); ++i) members[known_labels[i]].push_back(i);

  const routing::Matrix to_centroids =
      routing::multiply(held, centroids_of(known, members).transposed(), means.pool());
  std::vector<HeldOutScores> held_out;
  std::vector<Rows> rows_to_score(routes);
  for (std::size_t i = 0; i < held.rows(); ++i) {
    const std::size_t own = labels[split.held_out[i]];
    HeldOutScores& scored = held_out.emplace_back(HeldOutScores{split.held_out[i], {own}});
    for (const std::size_t route : routing::best_routes(to_centroids[i], std::min(kRivals + 1, routes))) {
      if (route != own && !members[route].empty()) scored.routes.push_back(route);
    }
    scored.scores.resize(scored.routes.size());
    for (const std::size_t route : scored.routes) rows_to_score[route].push_back(i);
  }
  for (std::size_t route = 0; route < routes; ++route) {
    if (rows_to_score[route].empty()) continue;
    members[route].resize(std::min(members[route].size(), kMaxCompared));
    routing::Matrix cosines = routing::multiply(held.select_rows(rows_to_score[route]),
                                                known.select_rows(members[route]).transposed(), means.pool());
    for (std::size_t i = 0; i < cosines.rows(); ++i) {
      HeldOutScores& scored = held_out[rows_to_score[route][i]];
      scored.scores[std::ranges::find(scored.routes, route) - scored.routes.begin()] =
          (to_centroids[rows_to_score[route][i]][route] + mean_of_nearest(cosines[i])) / 2;
    }
  }
  std::erase_if(held_out, [](const HeldOutScores& scored) { return scored.routes.size() < 2; });
  return held_out;
}

struct NoiseFit {
  std::vector<double> wrong;  // for each held-out row
  double log_posterior = -HUGE_VAL;
};

// Takes each label to be drawn from the softmax of its scores or, at an unknown rate, to be any other
// route's. EM finds that rate, so clean data needs far stronger evidence against a label than noisy data
// does.
NoiseFit fit_noise(std::span<const HeldOutScores> held_out, double inverse_temperature, std::size_t routes) {
  constexpr int kSteps = 20;
  constexpr double kPriorRate = 0.01;
  constexpr double kRowsWorthThePrior = 20;
  constexpr double kMaxRate = 0.4;
  std::vector<double> likelihoods;
  for (const HeldOutScores& scored : held_out) {
    double sum = 0;
    for (const float score : scored.scores) sum += std::exp(inverse_temperature * (score - scored.scores[0]));
    likelihoods.push_back(1 / sum);
  }
  NoiseFit fit{std::vector<double>(held_out.size())};
  double rate = 0.05;
  for (int step = 0; step < kSteps; ++step) {
    fit.log_posterior = 0;
    for (std::size_t i = 0; i < likelihoods.size(); ++i) {
      const double as_noise = rate * (1 - likelihoods[i]) / static_cast<double>(routes - 1);
      const double either = as_noise + (1 - rate) * likelihoods[i];
      fit.wrong[i] = as_noise / either;
      fit.log_posterior += std::log(either);
    }
    const double noisy = std::accumulate(fit.wrong.begin(), fit.wrong.end(), kPriorRate * kRowsWorthThePrior);
    rate = std::min(noisy / (static_cast<double>(likelihoods.size()) + kRowsWorthThePrior), kMaxRate);
  }
  return fit;
}

// A few well-separated rows would make the softmax as sharp as it may be, and then any hard row a mislabel.
NoiseFit fit_temperature_and_noise(std::span<const HeldOutScores> held_out, std::size_t routes) {
  constexpr double kUsualInverseTemperature = 22;
  constexpr double kPriorWeight = 4;
  // In some models' spaces even unrelated texts have a high cosine, and scores differ by that much less.
  double room = 0;
  for (const HeldOutScores& scored : held_out) room += 1 - std::ranges::min(scored.scores);
  const double usual = kUsualInverseTemperature / std::max(room / static_cast<double>(held_out.size()), 1e-3);
  NoiseFit best;
  for (int step = -20; step <= 12; ++step) {
    const double log_ratio = 0.1 * step;
    NoiseFit fit = fit_noise(held_out, usual * std::exp(log_ratio), routes);
    fit.log_posterior -= kPriorWeight * log_ratio * log_ratio;
    if (best.wrong.empty() || fit.log_posterior > best.log_posterior) best = std::move(fit);
  }
  return best;
}

}  // namespace

std::vector<LabelCheck> check_labels(const LayerMeans& means, std::span<const std::size_t> labels,
                                     std::size_t routes, const ProgressCallback& progress) {
  Rows counts(routes);
  for (const std::size_t label : labels) ++counts[label];
  std::vector<HeldOutScores> held_out;
  for (std::size_t fold = 0; fold < kCheckFolds; ++fold) {
    routing::Split split;
    for (std::size_t row = 0; row < labels.size(); ++row) {
      const bool is_held = row % kCheckFolds == fold && counts[labels[row]] >= kMinExamplesToCheck;
      (is_held ? split.held_out : split.training).push_back(row);
    }
    if (!split.held_out.empty()) {
      std::ranges::move(score_held_out(means, {labels.begin(), labels.end()}, routes, split),
                        std::back_inserter(held_out));
    }
    if (progress) progress({"checking labels", fold + 1, kCheckFolds});
  }
  if (held_out.empty()) return {};

  const NoiseFit fit = fit_temperature_and_noise(held_out, routes);
  // Few rows settle the temperature and the rate poorly, so more is asked of them.
  constexpr std::size_t kFewRows = 200;
  const double likely = held_out.size() < kFewRows ? 0.9 : 0.5;
  std::vector<LabelCheck> checks;
  for (std::size_t i = 0; i < held_out.size(); ++i) {
    const auto& [row, candidates, scores] = held_out[i];
    const auto rival = std::max_element(scores.begin() + 1, scores.end());
    const float lead = *rival - scores[0];
    checks.push_back(
        {row, candidates[rival - scores.begin()], lead, fit.wrong[i], lead > 0 && fit.wrong[i] >= likely});
  }
  return checks;
}

}  // namespace turnout::analysis
