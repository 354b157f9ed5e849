#include "analysis/inspect/label_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "routing/heads/folds.h"

namespace turnout::analysis {
namespace {

using Rows = std::vector<std::size_t>;

constexpr std::size_t kCheckFolds = 5;
constexpr std::size_t kRivals = 7;
constexpr std::size_t kNeighbours = 3;
// Of a route's examples. It keeps the work linear in the rows when the routes are few.
constexpr std::size_t kMaxCompared = 1000;

// A held-out row's scores: for its own route first, and then for its likeliest rivals.
struct Contest {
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
std::vector<Contest> hold_out(const LayerMeans& means, const Rows& labels, std::size_t routes,
                              const routing::Split& split) {
  const Rows known_labels = routing::select(labels, split.training);
  const routing::ExampleSpace space = means.fit_space(split.training, known_labels, routes);
  const routing::Matrix known = means.place(space, split.training);
  const routing::Matrix held = means.place(space, split.held_out);
  std::vector<Rows> members(routes);
  for (std::size_t i = 0; i < known_labels.size(); ++i) members[known_labels[i]].push_back(i);

  const routing::Matrix to_centroids =
      routing::multiply(held, centroids_of(known, members).transposed(), means.pool());
  std::vector<Contest> contests;
  std::vector<Rows> entrants(routes);
  for (std::size_t i = 0; i < held.rows(); ++i) {
    const std::size_t own = labels[split.held_out[i]];
    Contest& contest = contests.emplace_back(Contest{split.held_out[i], {own}});
    for (const std::size_t route : routing::best_routes(to_centroids[i], std::min(kRivals + 1, routes))) {
      if (route != own && !members[route].empty()) contest.routes.push_back(route);
    }
    contest.scores.resize(contest.routes.size());
    for (const std::size_t route : contest.routes) entrants[route].push_back(i);
  }
  for (std::size_t route = 0; route < routes; ++route) {
    if (entrants[route].empty()) continue;
    members[route].resize(std::min(members[route].size(), kMaxCompared));
    routing::Matrix cosines = routing::multiply(held.select_rows(entrants[route]),
                                                known.select_rows(members[route]).transposed(), means.pool());
    for (std::size_t i = 0; i < cosines.rows(); ++i) {
      Contest& contest = contests[entrants[route][i]];
      contest.scores[std::ranges::find(contest.routes, route) - contest.routes.begin()] =
          (to_centroids[entrants[route][i]][route] + mean_of_nearest(cosines[i])) / 2;
    }
  }
  std::erase_if(contests, [](const Contest& contest) { return contest.routes.size() < 2; });
  return contests;
}

struct NoiseFit {
  std::vector<double> wrong;  // by contest
  double log_posterior = -HUGE_VAL;
};

// Takes each label to be drawn from the softmax of its scores or, at an unknown rate, to be any other
// route's. EM finds that rate, so clean data needs far stronger evidence against a label than noisy data
// does.
NoiseFit fit_noise(std::span<const Contest> contests, double sharpness, std::size_t routes) {
  constexpr int kSteps = 20;
  constexpr double kPriorRate = 0.01;
  constexpr double kRowsWorthThePrior = 20;
  constexpr double kMaxRate = 0.4;
  std::vector<double> chances;
  for (const Contest& contest : contests) {
    double sum = 0;
    for (const float score : contest.scores) sum += std::exp(sharpness * (score - contest.scores[0]));
    chances.push_back(1 / sum);
  }
  NoiseFit fit{std::vector<double>(contests.size())};
  double rate = 0.05;
  for (int step = 0; step < kSteps; ++step) {
    fit.log_posterior = 0;
    for (std::size_t i = 0; i < chances.size(); ++i) {
      const double as_slip = rate * (1 - chances[i]) / static_cast<double>(routes - 1);
      const double either = as_slip + (1 - rate) * chances[i];
      fit.wrong[i] = as_slip / either;
      fit.log_posterior += std::log(either);
    }
    const double slips = std::accumulate(fit.wrong.begin(), fit.wrong.end(), kPriorRate * kRowsWorthThePrior);
    rate = std::min(slips / (static_cast<double>(chances.size()) + kRowsWorthThePrior), kMaxRate);
  }
  return fit;
}

// A few well-parted rows would make the softmax as sharp as it may be, and then any hard row a mislabel.
NoiseFit fit_sharpness_and_noise(std::span<const Contest> contests, std::size_t routes) {
  constexpr double kUsualSharpness = 22;
  constexpr double kPriorWeight = 4;
  // In some models' spaces even unrelated texts have a high cosine, and scores differ by that much less.
  double room = 0;
  for (const Contest& contest : contests) room += 1 - std::ranges::min(contest.scores);
  const double usual = kUsualSharpness / std::max(room / static_cast<double>(contests.size()), 1e-3);
  NoiseFit best;
  for (int step = -20; step <= 12; ++step) {
    const double log_ratio = 0.1 * step;
    NoiseFit fit = fit_noise(contests, usual * std::exp(log_ratio), routes);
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
  std::vector<Contest> contests;
  for (std::size_t fold = 0; fold < kCheckFolds; ++fold) {
    routing::Split split;
    for (std::size_t row = 0; row < labels.size(); ++row) {
      const bool is_held = row % kCheckFolds == fold && counts[labels[row]] >= kMinExamplesToCheck;
      (is_held ? split.held_out : split.training).push_back(row);
    }
    if (!split.held_out.empty()) {
      std::ranges::move(hold_out(means, {labels.begin(), labels.end()}, routes, split),
                        std::back_inserter(contests));
    }
    if (progress) progress({"checking labels", fold + 1, kCheckFolds});
  }
  if (contests.empty()) return {};

  const NoiseFit fit = fit_sharpness_and_noise(contests, routes);
  // Few rows settle the sharpness and the rate poorly, so more is asked of them.
  constexpr std::size_t kFewRows = 200;
  const double likely = contests.size() < kFewRows ? 0.9 : 0.5;
  std::vector<LabelCheck> checks;
  for (std::size_t i = 0; i < contests.size(); ++i) {
    const auto& [row, contenders, scores] = contests[i];
    const auto rival = std::max_element(scores.begin() + 1, scores.end());
    const float lead = *rival - scores[0];
    checks.push_back(
        {row, contenders[rival - scores.begin()], lead, fit.wrong[i], lead > 0 && fit.wrong[i] >= likely});
  }
  return checks;
}

}  // namespace turnout::analysis
