#include "heads/latentgate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/fail.h"
#include "heads/folds.h"
#include "heads/probe.h"
#include "heads/whitening.h"
#include "kernels/dispatch.h"

namespace turnout {
namespace {

constexpr int kLayersSwept = 10;
constexpr std::array<std::size_t, 7> kComponentsSwept{4, 8, 16, 32, 64, 128, 256};
constexpr std::size_t kPaperComponents = 16;

Scores scores_of(std::vector<float> logits) {
  const float top = *std::max_element(logits.begin(), logits.end());
  return {std::move(logits), top};
}

class LatentGate final : public Head {
 public:
  LatentGate(std::vector<Tap> taps, Whitening whitening, Probe probe)
      : taps_(std::move(taps)), whitening_(std::move(whitening)), probe_(std::move(probe)) {}

  std::string_view kind() const override { return "latentgate"; }
  const std::vector<Tap>& taps() const override { return taps_; }
  Scores score(const Features& features) const override {
    return scores_of(probe_.logits(whitening_.apply(features.values)));
  }
  TensorMap tensors() const override {
    TensorMap tensors;
    add_with_prefix(tensors, "whitening.", whitening_.tensors());
    add_with_prefix(tensors, "probe.", probe_.tensors());
    return tensors;
  }

 private:
  std::vector<Tap> taps_;
  Whitening whitening_;
  Probe probe_;
};

// One layer and k, as judged on the folds.
struct Trial {
  std::size_t tap = 0;
  std::size_t components = 0;
  std::vector<HeldOut> held_out{};

  // Accuracy decides, and the log-likelihood breaks the ties that small sets are full of.
  std::pair<double, double> merit() const {
    double likelihood = 0;
    for (const HeldOut& row : held_out) {
      std::vector<float> logits = row.scores.routes;
      likelihood += row.scores.routes[row.route] - kernels::active().softmax(logits.data(), logits.size());
    }
    return {accuracy_of(held_out), likelihood};
  }
};

class LatentGateFitter final : public Fitter {
 public:
  explicit LatentGateFitter(const FitContext& context)
      : context_(context),
        components_(
            integer_setting(context.settings, "k", 1, static_cast<int>(context.shape.width(Site::kHidden)))),
        c_(positive_setting(context.settings, "c").value_or(1)) {
    const int deepest = context.deepest_layer.value_or(context.shape.layers);
    const auto fixed = integer_setting(context.settings, "layer", 0, deepest);
    const int count = fixed || deepest == 0 ? 1 : std::min(deepest, kLayersSwept);
    for (int i = 1; i <= count; ++i)
      taps_.push_back({.layer = fixed.value_or((i * deepest + count / 2) / count)});
    features_.assign(taps_.size(), Matrix(0, context.shape.width(Site::kHidden)));
  }

  const std::vector<Tap>& taps() const override { return taps_; }

  void add(std::span<const FitRow> rows) override {
    const std::size_t width = features_[0].columns();
    for (const FitRow& row : rows) {
      if (row.route == kNoRoute) {
        negatives_.emplace_back(row.features.values.begin(), row.features.values.end());
        continue;
      }
      for (std::size_t tap = 0; tap < taps_.size(); ++tap)
        features_[tap].append_row(row.features.values.subspan(tap * width, width));
      labels_.push_back(row.route);
      folds_.push_back(row.fold);
    }
  }

  Fit finish() override {
    splits_ = splits_of(folds_, kEnoughHeldOut);
    Trial best = splits_.empty() ? unvalidated_choice() : sweep();
    Whitening whitening = fit_pca_whitening(features_[best.tap], best.components, context_.pool);
    Probe probe = fit_probe(whitening.apply(std::move(features_[best.tap]), context_.pool), labels_,
                            context_.routes, {c_}, context_.pool);
    report(steps());

    const Tap tap = taps_[best.tap];
    Settings settings{{"layer", std::to_string(tap.layer)},
                      {"k", std::to_string(whitening.projection.columns())},
                      {"c", fmt::format("{}", c_)}};
    const auto head = std::make_shared<LatentGate>(std::vector{tap}, std::move(whitening), std::move(probe));
    const std::size_t width = context_.shape.width(Site::kHidden);
    for (const std::vector<float>& row : negatives_) {
      best.held_out.push_back({kNoRoute, head->score({std::span(row).subspan(best.tap * width, width)})});
    }
    return {{{head, std::move(best.held_out)}}, std::move(settings)};
  }

 private:
  std::size_t steps() const { return taps_.size() + 2; }
  void report(std::size_t done) const {
    if (context_.progress) context_.progress({"fitting", done, steps()});
  }

  // An encoder is trained for its last layer; the paper finds a decoder's best a quarter of the way up.
  Trial unvalidated_choice() const {
    return {context_.shape.decoder ? taps_.size() / 4 : taps_.size() - 1,
            components_.value_or(kPaperComponents)};
  }

  // The layer at one k that suits the amount of data, then k at that layer.
  Trial sweep() const {
    const std::size_t rows = splits_[0].training.size();
    // Whitening nearly as many components as there are rows makes all rows equally far apart.
    const std::size_t most = std::min(std::max(rows / 2, context_.routes - 1), features_[0].columns());
    const std::size_t first_k =
        components_.value_or(std::min(most, std::clamp<std::size_t>(rows / 8, kPaperComponents, 128)));
    std::vector<Trial> trials;
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
      report(tap);
      trials.push_back({tap, first_k});
      if (taps_.size() > 1 || components_) judge({&trials.back(), 1});
    }
    report(taps_.size());
    Trial best = best_of(std::move(trials));
    if (components_) return best;

    trials = {};
    for (const std::size_t k : kComponentsSwept) {
      trials.push_back({best.tap, std::min(k, most)});
      if (k >= most) break;
    }
    judge(trials);
    report(taps_.size() + 1);
    return best_of(std::move(trials));
  }

  static Trial best_of(std::vector<Trial> trials) {
    return std::move(*std::max_element(trials.begin(), trials.end(),
                                       [](const Trial& a, const Trial& b) { return a.merit() < b.merit(); }));
  }

  // The trials share a layer and are in order of k, so that each fold needs one whitening.
  void judge(std::span<Trial> trials) const {
    const Matrix& features = features_[trials[0].tap];
    ThreadPool& pool = context_.pool;
    std::vector<std::vector<HeldOut>> results(splits_.size() * trials.size());
    pool.for_each(splits_.size(), [&](std::size_t fold) {
      const Split& split = splits_[fold];
      const Whitening whitening =
          fit_pca_whitening(features.select_rows(split.training), trials.back().components, pool);
      const Matrix whitened = whitening.apply(features, pool);
      for (std::size_t trial = 0; trial < trials.size(); ++trial) {
        const Matrix leading = whitened.first_columns(std::min(trials[trial].components, whitened.columns()));
        const Probe probe = fit_probe(leading.select_rows(split.training), select(labels_, split.training),
                                      context_.routes, {c_}, pool);
        for (const std::size_t row : split.held_out) {
          results[fold * trials.size() + trial].push_back(
              {labels_[row], scores_of(probe.logits(leading[row]))});
        }
      }
    });
    for (std::size_t i = 0; i < results.size(); ++i) {
      std::move(results[i].begin(), results[i].end(), std::back_inserter(trials[i % trials.size()].held_out));
    }
  }

  FitContext context_;
  std::optional<std::size_t> components_;
  double c_;
  std::vector<Tap> taps_;
  std::vector<Matrix> features_;  // one for each tap
  std::vector<std::size_t> labels_;
  std::vector<int> folds_;
  std::vector<Split> splits_;
  std::vector<std::vector<float>> negatives_;
};

}  // namespace

std::unique_ptr<Fitter> make_latentgate_fitter(const FitContext& context) {
  return std::make_unique<LatentGateFitter>(context);
}

std::shared_ptr<const Head> load_latentgate(const SavedHead& saved) {
  Whitening whitening =
      Whitening::load(under_prefix(saved.tensors, "whitening."), feature_size(saved.shape, saved.taps));
  Probe probe =
      Probe::load(under_prefix(saved.tensors, "probe."), whitening.projection.columns(), saved.routes);
  return std::make_shared<LatentGate>(saved.taps, std::move(whitening), std::move(probe));
}

}  // namespace turnout
