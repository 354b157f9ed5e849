#include "routing/heads/papers/moments.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "inference/kernels/dispatch.h"

namespace turnout::routing {
namespace {

// Added to each variance of a module, since a single token or a dead coordinate has none.
double variance_floor(std::span<const float> variances) {
  const double mean =
      std::accumulate(variances.begin(), variances.end(), 0.0) / static_cast<double>(variances.size());
  return 1e-6 * mean + 1e-12;
}

// Eight factors at a time stay within a double's range, and save most of the logarithms.
double sum_of_logs(std::span<const float> variances, double floor) {
  double sum = 0;
  double product = 1;
  for (std::size_t i = 0; i < variances.size(); ++i) {
    product *= variances[i] + floor;
    if (i % 8 == 7) sum += std::log(std::exchange(product, 1));
  }
  return sum + std::log(product);
}

double inverse_norm(const float* values, std::size_t width) {
  const double norm = std::sqrt(static_cast<double>(kernels::active().dot(values, values, width)));
  return norm > 0 ? 1 / norm : 0;
}

}  // namespace

std::vector<Module> modules_of(const inference::ModelShape& shape, std::span<const Tap> taps) {
  std::vector<Module> modules;
  std::size_t offset = 0;
  for (const Tap& tap : taps) {
    const std::size_t size = feature_size(shape, tap);
    modules.push_back({offset, size / 2});
    offset += size;
  }
  return modules;
}

// Chan, Golub and LeVeque's update, which also holds for a negative count.
void PooledMoments::merge(const Features& prompt, double sign) {
  sums_.resize(modules_.back().offset + 2 * modules_.back().width);
  const double count = sign * static_cast<double>(prompt.tokens);
  const double share = count / (tokens_ + count);
  for (const auto [offset, width] : modules_) {
    for (std::size_t i = offset; i < offset + width; ++i) {
      const double gap = prompt.values[i] - sums_[i];
      sums_[i] += gap * share;
      sums_[i + width] += prompt.values[i + width] * (count - sign) + gap * gap * tokens_ * share;
    }
  }
  tokens_ += count;
}

std::vector<float> PooledMoments::values() const {
  std::vector<float> values(sums_.size());
  const double scale = tokens_ > 1 ? 1 / (tokens_ - 1) : 0;
  for (const auto [offset, width] : modules_) {
    for (std::size_t i = offset; i < offset + width; ++i) {
      values[i] = static_cast<float>(sums_[i]);
      values[i + width] = static_cast<float>(std::max(sums_[i + width], 0.0) * scale);
    }
  }
  return values;
}

Baseline::Baseline(Distance distance, std::span<const Module> modules, std::span<const float> moments)
    : distance_(distance), modules_(modules), prepared_(moments.begin(), moments.end()) {
  for (const auto [offset, width] : modules) {
    float* const means = &prepared_[offset];
    if (distance == Distance::kCosine) {
      const auto scale = static_cast<float>(inverse_norm(means, width));
      for (std::size_t i = 0; i < width; ++i) means[i] *= scale;
      continue;
    }
    const std::span<float> variances(means + width, width);
    const double floor = variance_floor(variances);
    terms_.push_back(sum_of_logs(variances, floor));
    for (float& variance : variances) variance = static_cast<float>(1 / (variance + floor));
    floors_.push_back(std::accumulate(variances.begin(), variances.end(), 0.0));
  }
}

// Cosine: each module's inverse norm. KL: each module's floor, then the sum of its log variances.
std::vector<double> Baseline::prompt_terms(std::span<const float> prompt) const {
  std::vector<double> terms;
  for (const auto [offset, width] : modules_) {
    if (distance_ == Distance::kCosine) {
      terms.push_back(inverse_norm(&prompt[offset], width));
    } else {
      const auto variances = prompt.subspan(offset + width, width);
      terms.push_back(variance_floor(variances));
      terms.push_back(sum_of_logs(variances, terms.back()));
    }
  }
  return terms;
}

double Baseline::distance_to(std::span<const float> prompt, std::span<const double> terms) const {
  const kernels::Kernels& kernels = kernels::active();
  double sum = 0;
  for (std::size_t m = 0; m < modules_.size(); ++m) {
    const auto [offset, width] = modules_[m];
    const float* mine = &prepared_[offset];
    const float* theirs = &prompt[offset];
    if (distance_ == Distance::kCosine) {
      sum += 1 - kernels.dot(mine, theirs, width) * terms[m];
    } else {
      const double spread = kernels.weighted_spread(theirs, theirs + width, mine, mine + width, width) +
                            terms[2 * m] * floors_[m];
      sum += (terms_[m] - terms[2 * m + 1] + spread - static_cast<double>(width)) / 2;
    }
  }
  return sum / static_cast<double>(modules_.size());
}

}  // namespace turnout::routing
