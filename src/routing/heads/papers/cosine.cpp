// LatentGate's baselines: the cosine to each route's nearest example, or to the mean of its examples.
#include <algorithm>
#include <utility>

#include "inference/kernels/dispatch.h"
#include "routing/heads/methods.h"
#include "routing/heads/papers/pooled_layer.h"
#include "routing/linalg/matrix.h"

namespace turnout::routing {
namespace {

class Cosine final : public Head {
 public:
  // `points` are of unit length, and every route has one or more.
  Cosine(std::vector<Tap> taps, Matrix points, std::vector<std::size_t> labels, std::size_t routes)
      : taps_(std::move(taps)), points_(std::move(points)), labels_(std::move(labels)), routes_(routes) {}

  std::string_view kind() const override { return "cosine"; }
  const std::vector<Tap>& taps() const override { return taps_; }
  std::size_t parameters() const override { return 0; }

  Scores score(const Features& features) const override {
    std::vector<float> unit(features.values.begin(), features.values.end());
    set_length(unit, 1);
    std::vector<float> best(routes_, -1);
    for (std::size_t i = 0; i < labels_.size(); ++i)
      best[labels_[i]] =
          std::max(best[labels_[i]], kernels::active().dot(unit.data(), points_[i].data(), unit.size()));
    return scores_of(std::move(best));
  }

  TensorMap tensors() const override {
    return {{"points", points_.tensor()}, {"labels", labels_tensor(labels_)}};
  }

 private:
  std::vector<Tap> taps_;
  Matrix points_;
  std::vector<std::size_t> labels_;
  std::size_t routes_;
};

class CosineFitter final : public Fitter {
 public:
  CosineFitter(bool centroids, const FitContext& context)
      : centroids_(centroids),
        context_(context),
        taps_{{.layer = layer_setting(context).value_or(deepest_allowed(context)),
               .pooling = pooling_setting(context.settings)}},
        rows_(0, context.shape.width(Site::kHidden)) {}

  const std::vector<Tap>& taps() const override { return taps_; }

  void add(std::span<const FitRow> rows) override {
    for (const FitRow& row : rows) {
      rows_.append_row(row.features.values);
      set_length(rows_[labels_.size()], 1);
      labels_.push_back(row.route);
      folds_.push_back(row.fold);
    }
  }

  Fit finish() override {
    std::vector<HeldOut> held_out;
    for (Split& split : splits_of(folds_, kEnoughHeldOut)) {
      const auto head = fit(std::move(split.training));
      const std::size_t first = held_out.size();
      held_out.resize(first + std::min(split.held_out.size(), kEnoughHeldOut));
      context_.pool.for_each(held_out.size() - first, [&](std::size_t i) {
        held_out[first + i] = {labels_[split.held_out[i]], head->score({rows_[split.held_out[i]]})};
      });
    }
    return {{{fit(indices(labels_.size())), std::move(held_out)}}, settings_of(taps_[0])};
  }

 private:
  std::shared_ptr<const Head> fit(std::vector<std::size_t> rows) const {
    std::erase_if(rows, [&](std::size_t row) { return labels_[row] == kNoRoute; });
    if (!centroids_)
      return std::make_shared<Cosine>(taps_, rows_.select_rows(rows), select(labels_, rows), context_.routes);
    Matrix sums(context_.routes, rows_.columns());
    for (const std::size_t row : rows)
      kernels::active().add(sums[labels_[row]].data(), rows_[row].data(), sums.columns());
    for (std::size_t route = 0; route < sums.rows(); ++route) set_length(sums[route], 1);
    return std::make_shared<Cosine>(taps_, std::move(sums), indices(context_.routes), context_.routes);
  }

  bool centroids_;
  FitContext context_;
  std::vector<Tap> taps_;
  Matrix rows_;
  std::vector<std::size_t> labels_;
  std::vector<int> folds_;
};

}  // namespace

std::unique_ptr<Fitter> make_cosine_fitter(bool centroids, const FitContext& context) {
  return std::make_unique<CosineFitter>(centroids, context);
}

std::shared_ptr<const Head> load_cosine(const SavedHead& saved) {
  const std::size_t count = last_extent(saved.tensors, "labels");
  return std::make_shared<Cosine>(
      saved.taps, Matrix::load(saved.tensors, "points", count, feature_size(saved.shape, saved.taps)),
      load_labels(saved.tensors, "labels", count, saved.routes), saved.routes);
}

}  // namespace turnout::routing
