#include "routing/heads/default/declining.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "inference/kernels/dispatch.h"
#include "routing/heads/probe.h"

namespace turnout::routing {
namespace {

constexpr double kDecliningC = 15;
// The probe's log-odds for a slight sign of declining, and the most that a plain request usually gets.
constexpr float kSlightSign = -2;
constexpr float kPlainRequest = -3.5F;
constexpr std::size_t kExamplesCompared = 3;
constexpr float kSharpnessOfComparing = 10;

}  // namespace

DecliningProbe::DecliningProbe(std::vector<std::int32_t> cues) : cues_(std::move(cues)) {
  std::ranges::sort(cues_);
}

// The examples teach it that this router's complaints are requests. Those that are refusals themselves would
// teach it that refusing is asking, so a first fit finds them and the second leaves them out.
DecliningProbe::DecliningProbe(Matrix texts, const std::vector<bool>& declines, const Matrix& examples,
                               ThreadPool& pool) {
  std::vector<std::size_t> labels(declines.begin(), declines.end());
  fit(texts, labels, pool);
  for (std::size_t row = 0; row < examples.rows(); ++row) {
    if (log_odds(examples[row]) > 0) continue;
    texts.append_row(examples[row]);
    labels.push_back(0);
  }
  fit(texts, labels, pool);
}

DecliningProbe::DecliningProbe(const TensorMap& tensors, std::size_t width, std::size_t layers) {
  if (tensors.contains("weights")) {
    const bool skips_last = layers > 1 && last_extent(tensors, "weights") == width * (layers - 1) + 1;
    weights_ = load_vector(tensors, "weights", width * (layers - (skips_last ? 1 : 0)) + 1);
  }
  if (tensors.contains("cues"))
    cues_ = copy_tensor<std::int32_t>(tensors, "cues", {last_extent(tensors, "cues")});
}

TensorMap DecliningProbe::tensors() const {
  TensorMap tensors;
  if (!weights_.empty()) tensors["weights"] = vector_tensor(weights_);
  if (!cues_.empty()) tensors["cues"] = Tensor::of(cues_, {cues_.size()});
  return tensors;
}

void DecliningProbe::fit(const Matrix& rows, std::span<const std::size_t> labels, ThreadPool& pool) {
  const Probe probe = fit_probe(rows, labels, 2, {.c = kDecliningC, .tolerance = 0.05F}, pool);
  weights_.clear();
  for (std::size_t i = 0; i < rows.columns(); ++i)
    weights_.push_back(probe.weights[i][1] - probe.weights[i][0]);
  weights_.push_back(probe.bias[1] - probe.bias[0]);
}

float DecliningProbe::log_odds(std::span<const float> vector) const {
  const std::size_t size = weights_.size() - 1;
  const auto dot = kernels::active().dot;
  const float length =
      vector.size() == size ? 1 : std::sqrt(dot(vector.data(), vector.data(), size) + 1e-12F);
  return dot(vector.data(), weights_.data(), size) / length + weights_.back();
}

float DecliningProbe::log_odds(const ExampleIndex::Vector& vector) const {
  const std::int32_t squares = kernels::active().dot_bytes(vector.values, vector.values, weights_.size() - 1);
  const float scale = 1 / std::sqrt(static_cast<float>(std::max(squares, 1)));
  return std::inner_product(weights_.begin(), weights_.end() - 1, vector.values, 0.F) * scale +
         weights_.back();
}

std::pair<Stance, float> DecliningProbe::stance_of(std::span<const float> vector,
                                                   std::span<const std::int32_t> token_ids, std::size_t route,
                                                   std::span<const ExampleIndex::Match> nearest,
                                                   const ExampleMemory& memory) const {
  if (weights_.empty()) {
    const auto is_cue = [this](std::int32_t token_id) { return std::ranges::binary_search(cues_, token_id); };
    return {std::ranges::any_of(token_ids, is_cue) ? Stance::kMayDecline : Stance::kAsks, 0};
  }
  float odds = log_odds(vector);
  if (odds <= kSlightSign) return {Stance::kAsks, 0};

  // A text has to decline more than the route's nearest examples do, so a route for refusals still gets them.
  float sum = 0;
  float total = 0;
  std::size_t compared = 0;
  for (const ExampleIndex::Match& match : nearest) {
    if (match.route != route || ++compared > kExamplesCompared) continue;
    const float weight = std::exp(kSharpnessOfComparing * match.cosine);
    sum += weight * log_odds(memory.vector_of(match));
    total += weight;
  }
  if (compared > 0) odds -= std::max(sum / total - kPlainRequest, 0.F);
  if (odds <= kSlightSign) return {Stance::kAsks, 0};
  return {odds > 0 ? Stance::kDeclines : Stance::kMayDecline, 1 / (1 + std::exp(-odds))};
}

}  // namespace turnout::routing
