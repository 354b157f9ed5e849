// LatentGate: one pooled layer, a fixed transform, and a small network.
// Avg-MLP and Tail-MLP are LatentGate's steps with other choices made in advance.
#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "routing/heads/fitter.h"
#include "routing/heads/head.h"
#include "routing/heads/methods.h"
#include "routing/heads/papers/mlp.h"
#include "routing/heads/papers/pooled_layer.h"
#include "routing/linalg/whitening.h"

namespace turnout::routing {
namespace {

constexpr int kLayersSwept = 10;
constexpr std::array<std::size_t, 7> kComponentsSwept{4, 8, 16, 32, 64, 128, 256};
constexpr std::size_t kPaperComponents = 16;
constexpr int kMaxUnits = 8192;
constexpr int kMaxEpochs = 10000;

enum class Transform { kWhiten, kPca, kScaler, kNone };
constexpr std::array<std::string_view, 4> kTransformNames{"whiten", "pca", "scaler", "none"};
constexpr std::array<std::string_view, 2> kProbeNames{"linear", "mlp"};

// What a linear probe was fitted on, after the transform, so that it can be fitted on more.
struct ProbeRows {
  Matrix values;
  std::vector<std::size_t> labels;
  double c = 1;
};

class ProbeHead final : public Head {
 public:
  ProbeHead(std::vector<Tap> taps, Whitening transform, Network network, std::optional<ProbeRows> rows)
      : taps_(std::move(taps)),
        transform_(std::move(transform)),
        network_(std::move(network)),
        rows_(std::move(rows)) {}

  std::string_view kind() const override { return network_.hidden ? "mlp" : "latentgate"; }
  const std::vector<Tap>& taps() const override { return taps_; }
  std::size_t parameters() const override { return network_.parameters(); }
  std::vector<float> placed(const Features& features) const override {
    return transform_.apply(features.values);
  }
  Scores score(const Features& features) const override {
    return scores_of(network_.logits(placed(features)));
  }

  TensorMap tensors() const override {
    TensorMap tensors = network_.tensors();
    add_with_prefix(tensors, "whitening.", transform_.tensors());
    if (!rows_) return tensors;
    add_with_prefix(tensors, kRefitPrefix,
                    {{"rows", rows_->values.tensor()},
                     {"labels", labels_tensor(rows_->labels)},
                     {"c", vector_tensor({static_cast<float>(rows_->c)})}});
    return tensors;
  }

  std::unique_ptr<Updater> updater(const HeadUpdate& update, ThreadPool& pool) const override {
    return rows_ ? std::make_unique<WarmStart>(*this, *rows_, update, pool) : nullptr;
  }

 private:
  // The paper's warm start: the transform stays, and the probe goes on from its present weights.
  class WarmStart final : public Updater {
   public:
    WarmStart(const ProbeHead& head, const ProbeRows& rows, const HeadUpdate& update, ThreadPool& pool)
        : head_(head),
          old_route_(update.old_route),
          pool_(pool),
          rows_{Matrix(0, rows.values.columns()), {}, rows.c} {
      for (std::size_t row = 0; row < rows.labels.size(); ++row) {
        const std::size_t route = update.new_route[rows.labels[row]];
        if (route == kNoRoute) continue;
        rows_.values.append_row(rows.values[row]);
        rows_.labels.push_back(route);
      }
    }

    void add(const Features& features, std::size_t route) override {
      rows_.values.append_row(head_.placed(features));
      rows_.labels.push_back(route);
    }

    std::shared_ptr<const Head> finish() override {
      const Probe& present = head_.network_.output;
      const std::size_t routes = old_route_.size();
      Probe start{Matrix(present.weights.rows(), routes), std::vector<float>(routes)};
      for (std::size_t route = 0; route < routes; ++route) {
        if (old_route_[route] == kNoRoute) continue;
        start.bias[route] = present.bias[old_route_[route]];
        for (std::size_t i = 0; i < present.weights.rows(); ++i)
          start.weights[i][route] = present.weights[i][old_route_[route]];
      }
      Network network{{},
                      fit_probe(rows_.values, rows_.labels, routes, {.c = rows_.c, .start = &start}, pool_)};
      return std::make_shared<ProbeHead>(head_.taps_, head_.transform_, std::move(network), std::move(rows_));
    }

   private:
    const ProbeHead& head_;
    std::span<const std::size_t> old_route_;
    ThreadPool& pool_;
    ProbeRows rows_;
  };

  std::vector<Tap> taps_;
  Whitening transform_;
  Network network_;
  std::optional<ProbeRows> rows_;
};

struct Plan {
  std::vector<Tap> taps;  // the folds choose one
  Transform transform = Transform::kWhiten;
  std::optional<std::size_t> components{};  // the folds choose, if the transform has components
  std::optional<MlpOptions> mlp{};
  double c = 1;
  bool grid = false;  // whether every layer is tried with every k

  bool has_components() const { return transform == Transform::kWhiten || transform == Transform::kPca; }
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

class ProbeFitter final : public Fitter {
 public:
  ProbeFitter(const FitContext& context, Plan plan)
      : context_(context),
        plan_(std::move(plan)),
        width_(context.shape.width(Site::kHidden)),
        features_(plan_.taps.size(), Matrix(0, width_)) {
    if (!plan_.has_components()) plan_.components = width_;
  }

  const std::vector<Tap>& taps() const override { return plan_.taps; }

  void add(std::span<const FitRow> rows) override {
    for (const FitRow& row : rows) {
      if (row.route == kNoRoute) {
        negatives_.emplace_back(row.features.values.begin(), row.features.values.end());
        continue;
      }
      for (std::size_t tap = 0; tap < features_.size(); ++tap)
        features_[tap].append_row(row.features.values.subspan(tap * width_, width_));
      labels_.push_back(row.route);
      folds_.push_back(row.fold);
    }
  }

  Fit finish() override {
    // A choice gets all five folds. Calibration alone needs fewer.
    splits_ = splits_of(folds_, features_.size() > 1 || !plan_.components ? SIZE_MAX : kEnoughHeldOut);
    Trial best = splits_.empty() ? unvalidated_choice() : sweep();
    Whitening transform = fit_transform(features_[best.tap], best.components);
    Matrix rows = transform.apply(std::move(features_[best.tap]), context_.pool);
    Network network = fit_network(rows, labels_);
    report(steps());

    const Tap tap = plan_.taps[best.tap];
    Settings settings = describe(tap, transform.size());
    std::optional<ProbeRows> kept;
    if (!plan_.mlp) kept = {std::move(rows), labels_, static_cast<float>(plan_.c)};
    const auto head = std::make_shared<ProbeHead>(std::vector{tap}, std::move(transform), std::move(network),
                                                  std::move(kept));
    for (const std::vector<float>& row : negatives_)
      best.held_out.push_back({kNoRoute, head->score({std::span(row).subspan(best.tap * width_, width_)})});
    return {{{head, std::move(best.held_out)}}, std::move(settings)};
  }

 private:
  std::size_t steps() const { return features_.size() + 2; }
  void report(std::size_t done) const {
    if (context_.progress) context_.progress({"fitting", done, steps()});
  }

  Settings describe(const Tap& tap, std::size_t components) const {
    Settings settings = settings_of(tap);
    settings["transform"] = kTransformNames.at(static_cast<std::size_t>(plan_.transform));
    settings["probe"] = kProbeNames.at(plan_.mlp ? 1 : 0);
    if (plan_.has_components()) settings["k"] = std::to_string(components);
    if (plan_.mlp) {
      settings["hidden"] = std::to_string(plan_.mlp->hidden);
      settings["epochs"] = std::to_string(plan_.mlp->epochs);
    } else {
      settings["c"] = fmt::format("{}", plan_.c);
    }
    return settings;
  }

  Whitening fit_transform(Matrix rows, std::size_t components) const {
    if (plan_.transform == Transform::kWhiten)
      return fit_pca_whitening(std::move(rows), components, context_.pool);
    if (plan_.transform == Transform::kPca) return fit_pca(std::move(rows), components, context_.pool);
    if (plan_.transform == Transform::kScaler) return fit_scaler(rows);
    return {std::vector<float>(width_), {}, std::vector<float>(width_, 1)};
  }

  Network fit_network(const Matrix& rows, std::span<const std::size_t> labels) const {
    if (plan_.mlp) return fit_mlp(rows, labels, context_.routes, *plan_.mlp, context_.pool);
    return {{}, fit_probe(rows, labels, context_.routes, {plan_.c}, context_.pool)};
  }

  // An encoder is trained for its last layer; the paper finds a decoder's best a quarter of the way up.
  Trial unvalidated_choice() const {
    return {context_.shape.decoder ? features_.size() / 4 : features_.size() - 1,
            plan_.components.value_or(kPaperComponents)};
  }

  // The layer at one k that suits the amount of data, then k at that layer; or else the whole grid.
  Trial sweep() const {
    const std::size_t rows = splits_[0].training.size();
    // Whitening nearly as many components as there are rows makes all rows equally far apart.
    const std::size_t most = std::min(std::max(rows / 2, context_.routes - 1), width_);
    std::vector<std::size_t> sizes;
    for (const std::size_t k : kComponentsSwept) {
      sizes.push_back(std::min(k, most));
      if (k >= most) break;
    }
    if (plan_.components) sizes = {*plan_.components};
    const bool in_turn = !plan_.grid && features_.size() > 1 && sizes.size() > 1;
    const std::vector<std::size_t> first_sizes =
        in_turn ? std::vector{std::min(most, std::clamp<std::size_t>(rows / 8, kPaperComponents, 128))}
                : sizes;

    Trial best;
    for (std::size_t tap = 0; tap < features_.size(); ++tap) {
      report(tap);
      Trial trial = best_at(tap, first_sizes);
      if (tap == 0 || trial.merit() > best.merit()) best = std::move(trial);
    }
    report(features_.size());
    if (in_turn) best = best_at(best.tap, sizes);
    report(features_.size() + 1);
    return best;
  }

  // `sizes` ascend, and each fold's one transform serves them all.
  Trial best_at(std::size_t tap, std::span<const std::size_t> sizes) const {
    const Matrix& features = features_[tap];
    std::vector<std::vector<HeldOut>> results(splits_.size() * sizes.size());
    context_.pool.for_each(splits_.size(), [&](std::size_t fold) {
      const Split& split = splits_[fold];
      const Matrix placed =
          fit_transform(features.select_rows(split.training), sizes.back()).apply(features, context_.pool);
      for (std::size_t size = 0; size < sizes.size(); ++size) {
        const Matrix leading = placed.first_columns(std::min(sizes[size], placed.columns()));
        const Network network =
            fit_network(leading.select_rows(split.training), select(labels_, split.training));
        for (const std::size_t row : split.held_out)
          results[fold * sizes.size() + size].push_back(
              {labels_[row], scores_of(network.logits(leading[row]))});
      }
    });
    std::vector<Trial> trials;
    for (const std::size_t size : sizes) trials.push_back({tap, size});
    for (std::size_t i = 0; i < results.size(); ++i)
      std::ranges::move(results[i], std::back_inserter(trials[i % trials.size()].held_out));
    return std::move(*std::ranges::max_element(trials, {}, &Trial::merit));
  }

  FitContext context_;
  Plan plan_;
  std::size_t width_;
  std::vector<Matrix> features_;  // one for each tap
  std::vector<std::size_t> labels_;
  std::vector<int> folds_;
  std::vector<Split> splits_;
  std::vector<std::vector<float>> negatives_;
};

MlpOptions mlp_options(const FitContext& context) {
  MlpOptions options{.seed = context.seed};
  options.hidden = integer_setting(context.settings, "hidden", 1, kMaxUnits).value_or(options.hidden);
  options.epochs = integer_setting(context.settings, "epochs", 1, kMaxEpochs).value_or(options.epochs);
  return options;
}

}  // namespace

std::unique_ptr<Fitter> make_latentgate_fitter(const FitContext& context) {
  const Settings& settings = context.settings;
  Plan plan{
      .taps = {},
      .transform = static_cast<Transform>(choice_setting(settings, "transform", kTransformNames)),
      .components = integer_setting(settings, "k", 1, static_cast<int>(context.shape.width(Site::kHidden))),
      .c = positive_setting(settings, "c").value_or(1),
      .grid = flag_setting(settings, "grid").value_or(false)};
  if (const MlpOptions mlp = mlp_options(context); choice_setting(settings, "probe", kProbeNames) == 1)
    plan.mlp = mlp;

  const int deepest = deepest_allowed(context);
  const std::optional<int> fixed = layer_setting(context);
  const int count = fixed || deepest == 0 ? 1 : std::min(deepest, kLayersSwept);
  for (int i = 1; i <= count; ++i)
    plan.taps.push_back(
        {.layer = fixed.value_or((i * deepest + count / 2) / count), .pooling = pooling_setting(settings)});
  return std::make_unique<ProbeFitter>(context, std::move(plan));
}

std::unique_ptr<Fitter> make_mlp_fitter(Pooling pooling, const FitContext& context) {
  return std::make_unique<ProbeFitter>(context,
                                       Plan{.taps = {{.layer = deepest_allowed(context), .pooling = pooling}},
                                            .transform = Transform::kScaler,
                                            .mlp = mlp_options(context)});
}

std::shared_ptr<const Head> load_latentgate(const SavedHead& saved) {
  Whitening transform =
      Whitening::load(under_prefix(saved.tensors, "whitening."), feature_size(saved.shape, saved.taps));
  Network network = Network::load(saved.tensors, transform.size(), saved.routes);
  std::optional<ProbeRows> rows;
  if (const TensorMap refit = under_prefix(saved.tensors, kRefitPrefix); !refit.empty()) {
    const std::size_t count = last_extent(refit, "labels");
    rows = {Matrix::load(refit, "rows", count, transform.size()),
            load_labels(refit, "labels", count, saved.routes), load_vector(refit, "c", 1)[0]};
    if (network.hidden || rows->c <= 0) fail("its rows for a refit do not suit its probe");
  }
  return std::make_shared<ProbeHead>(saved.taps, std::move(transform), std::move(network), std::move(rows));
}

}  // namespace turnout::routing
