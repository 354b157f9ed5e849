// Fits the default method: a voting head on a few layers, behind a probe on the embeddings.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "routing/heads/default/priors.h"
#include "routing/heads/default/turnout_head.h"
#include "routing/heads/methods.h"
#include "routing/heads/probe.h"

namespace turnout::routing {
namespace {

using Layers = std::vector<int>;  // ascending
using Rows = std::vector<std::size_t>;

constexpr double kDefaultC = 30;
// The vote makes up for a probe that is a little short of its optimum.
constexpr float kProbeTolerance = 0.1F;
// A decoder's later layers turn to predicting the next token, and route no better.
constexpr int kDecoderLayers = 12;
// Fewer rows could not show that leaving early is safe.
constexpr std::size_t kMinRowsForEarlyExit = 1000;
// With fewer, the embeddings know too few of a route's words, and do worse on new text than the folds show.
constexpr std::size_t kMinRowsPerRouteForEarlyExit = 20;
// Scoring a row scans its shortlist's examples, so a large fold is sampled.
constexpr std::size_t kMaxHeldOutInFold = 5000;

// Past these the probe, which only has to make a shortlist, is fitted on a sample of the routes or rows.
constexpr std::size_t kMaxRoutesInFullProbe = 256;
constexpr std::size_t kRowsForProbe = 30000;
constexpr std::size_t kMinRowsPerRouteForProbe = 40;

// In a space that is not centred.
constexpr float kCosineOfUnrelatedTexts = 0.12F;

constexpr std::size_t kMaxNearMisses = 2000;
constexpr std::size_t kMaxExamplesThatAsk = 1000;
// More would tip the probe towards asking, and it would miss refusals.
constexpr std::size_t kMaxTrafficThatAsks = 100;

Layers distinct(const std::set<int>& layers) {
  return {layers.begin(), layers.end()};
}

Whitening identity(std::size_t width) {
  Whitening whitening{std::vector<float>(width), Matrix(width, width)};
  for (std::size_t i = 0; i < width; ++i) whitening.projection[i][i] = 1;
  return whitening;
}

// Two thirds of the way up, an encoder still has the wording that its last layer has lost.
int layer_of_wording(int last) {
  return (2 * last + 1) / 3;
}

// The sets of layers among which the last stage is chosen.
std::vector<Layers> candidate_layers(const FitContext& context) {
  if (!context.shape.decoder) {
    const int last = context.deepest_layer.value_or(context.shape.layers);
    return {distinct({0, layer_of_wording(last), std::max(last - 1, 0), last})};
  }
  const auto thirds = [](int last) { return distinct({0, (last + 1) / 3, (2 * last + 1) / 3, last}); };
  const int last = context.deepest_layer.value_or(std::min(kDecoderLayers, context.shape.layers));
  if (last < 6) return {thirds(last)};
  return {thirds(last / 2), thirds(last)};
}

class TurnoutFitter final : public Fitter {
 public:
  explicit TurnoutFitter(const FitContext& context)
      : context_(context),
        c_(positive_setting(context.settings, "c").value_or(kDefaultC)),
        learns_stance_(flag_setting(context.settings, "declining").value_or(true)),
        candidates_(candidate_layers(context)),
        traffic_(0, context.shape.width(Site::kHidden)),
        examples_(context.routes) {
    const Matrix empty(0, context.shape.width(Site::kHidden));
    for (const Layers& layers : candidates_) {
      for (const int layer : layers) data_[layer] = {empty, {empty, empty}, empty, empty};
    }
    for (const auto& [layer, data] : data_) taps_.push_back({layer});
  }

  const std::vector<Tap>& taps() const override { return taps_; }

  void add(std::span<const FitRow> rows) override {
    for (const FitRow& row : rows) {
      for (std::size_t tap = 0; tap < taps_.size(); ++tap)
        data_.at(taps_[tap].layer).rows.append_row(unit_mean(row.features, tap));
      labels_.push_back(row.route);
      folds_.push_back(row.fold);
      draws_.push_back(row.draw);
      if (row.route != kNoRoute && !row.describes) ++examples_[row.route];
      token_ids_.emplace_back(row.features.token_ids.begin(), row.features.token_ids.end());
    }
  }

  void add_augmentation(const Features& bare, const Features& augmented) override {
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
      AugmentedPairs& pairs = data_.at(taps_[tap].layer).augmentations;
      pairs.bare.append_row(unit_mean(bare, tap));
      pairs.augmented.append_row(unit_mean(augmented, tap));
    }
  }

  bool learns_stance() const override { return learns_stance_; }

  void add_stance(const Features& features, bool declines) override {
    for (std::size_t tap = 0; tap < taps_.size(); ++tap)
      data_.at(taps_[tap].layer).stances.append_row(unit_mean(features, tap));
    declines_.push_back(declines);
  }

  void add_declining_cues(std::span<const std::int32_t> token_ids) override {
    cues_.assign(token_ids.begin(), token_ids.end());
  }

  bool learns_from_traffic() const override { return true; }

  void add_traffic(const Features& features) override {
    traffic_.append_row(unit_mean(features, taps_.size() - 1));
    for (std::size_t tap = 0; tap < taps_.size() && traffic_.rows() <= kMaxTrafficThatAsks; ++tap)
      data_.at(taps_[tap].layer).first_traffic.append_row(unit_mean(features, tap));
  }

  void take_traffic_from(const Head& earlier) override {
    map_ = dynamic_cast<const TurnoutHead&>(earlier).space().traffic_map();
  }

  Fit finish() override {
    if (traffic_.rows() > 0) map_ = std::make_shared<const TrafficMap>(std::move(traffic_), context_.pool);
    if (map_) candidates_ = {candidates_.back()};  // the map is of the deepest layer
    if (const int last = taps_.back().layer; is_plain())
      candidates_ = {distinct({declines_.empty() ? last : layer_of_wording(last), last})};
    // Each request that was drawn at random is needed for the measured error.
    splits_ = splits_of(folds_, std::ranges::count(draws_, Draw::kRandom) > 0 ? SIZE_MAX : kEnoughHeldOut);
    for (Split& split : splits_) {
      const auto others = std::ranges::stable_partition(
          split.held_out, [&](std::size_t row) { return draws_[row] == Draw::kRandom; });
      split.held_out.resize(split.held_out.size() - others.size() +
                            std::min(others.size(), kMaxHeldOutInFold));
    }
    const bool exits =
        context_.early_exit &&
        labels_.size() >= std::max(kMinRowsForEarlyExit, kMinRowsPerRouteForEarlyExit * context_.routes) &&
        taps_.size() > 1 && !splits_.empty();
    steps_ = candidates_.size() + 1 + (exits ? 2 : 0);
    report();

    // On a tie the shallower wins, being quicker.
    Layers chosen;
    FittedHead last;
    for (const Layers& layers : candidates_) {
      FittedHead trial = cross_validate(layers, true);
      if (!chosen.empty() && accuracy_of(trial.held_out) <= accuracy_of(last.held_out)) continue;
      chosen = layers;
      last = std::move(trial);
    }

    Fit result{{}, {{"c", fmt::format("{}", c_)}}};
    if (!learns_stance_) result.settings["declining"] = "false";
    const Rows all = indices(labels_.size());
    if (exits) {
      FittedHead& early = result.stages.emplace_back(cross_validate({0}, false));
      early.head = fit({0}, false, all);
      set_probe_priors(early);
      report();
    }
    last.head = fit(chosen, true, all);
    set_vote_priors(examples_, traffic_length(), last);
    if (is_plain()) last.scope_prior = last.scope_prior.value_or(0) + kCosineOfUnrelatedTexts;
    result.stages.push_back(std::move(last));
    report();
    return result;
  }

 private:
  struct LayerData {
    Matrix rows;  // of unit length
    AugmentedPairs augmentations;
    Matrix stances;
    Matrix first_traffic;
  };

  std::vector<float> unit_mean(const Features& features, std::size_t tap) const {
    const std::size_t width = features.values.size() / taps_.size();
    const auto part = features.values.subspan(tap * width, width);
    std::vector<float> mean(part.begin(), part.end());
    set_length(mean, 1);
    return mean;
  }

  // One row a route shows nothing of how its texts vary, and an encoder's own cosine is then the best guide.
  // The space then has an earlier layer only for the probe for refusals, which reads no other.
  bool is_plain() const {
    return !context_.shape.decoder &&
           labels_.size() - std::ranges::count(labels_, kNoRoute) == context_.routes;
  }

  // The map counts for less when it has few landmarks a route, or the routes' own examples show their extent.
  float traffic_length() const {
    constexpr double kFullLength = 1.4;
    constexpr double kRowsPerRouteAsGood = 20;
    if (!map_) return 0;
    const auto landmarks = static_cast<double>(map_->size());
    const auto routes = static_cast<double>(context_.routes);
    const double rows_per_route = static_cast<double>(labels_.size()) / routes;
    return static_cast<float>(kFullLength * landmarks / (landmarks + routes) /
                              std::sqrt(1 + rows_per_route / kRowsPerRouteAsGood));
  }

  void report() {
    if (context_.progress) context_.progress({"fitting", done_++, steps_});
  }

  Matrix place(const ExampleSpace& space, const Layers& layers, std::span<const std::size_t> rows,
               Matrix LayerData::* source = &LayerData::rows) const {
    std::vector<const Matrix*> features;
    for (const int layer : layers) features.push_back(&(data_.at(layer).*source));
    return space.place(features, rows, context_.pool);
  }

  Probe fit_shortlister(Matrix vectors, Rows labels) const {
    const std::size_t routes = context_.routes;
    if (labels.size() > kRowsForProbe) {
      const std::size_t most = std::max(kRowsForProbe / routes, kMinRowsPerRouteForProbe);
      Rows taken(routes);
      Rows sample;
      for (std::size_t row = 0; row < labels.size(); ++row) {
        if (++taken[labels[row]] <= most) sample.push_back(row);
      }
      vectors = vectors.select_rows(sample);
      labels = select(labels, sample);
    }
    const ProbeOptions options{c_, true, kProbeTolerance};
    Probe probe = routes > kMaxRoutesInFullProbe
                      ? fit_sampled_probe(std::move(vectors), labels, routes, options, context_.pool)
                      : fit_probe(vectors, labels, routes, options, context_.pool);
    round_to_half(probe.weights);
    return probe;
  }

  DecliningProbe fit_declining(const ExampleSpace& space, const Layers& layers, bool votes,
                               const Matrix& examples) const {
    if (declines_.empty()) return {};
    if (!votes) return DecliningProbe(cues_);
    const bool lacks_examples = std::reduce(examples_.begin(), examples_.end()) < context_.routes;
    // An encoder's last layer shows mostly the subject, and only examples can teach the probe to ignore that.
    // The embeddings, which are layer 0, cannot do the job alone.
    const bool skips_last = (lacks_examples || is_plain()) && !context_.shape.decoder && layers.back() > 1;
    const std::size_t size = space.size_of_layers() - (skips_last ? context_.shape.width(Site::kHidden) : 0);
    const auto read = [&](const Matrix& vectors) {
      Matrix part = vectors.first_columns(size);
      for (std::size_t row = 0; size < space.size() && row < part.rows(); ++row) set_length(part[row], 1);
      return part;
    };
    const auto all_of = [&](Matrix LayerData::* source) {
      return read(place(space, layers, indices((data_.at(layers[0]).*source).rows()), source));
    };
    Matrix requests = read(examples.select_rows(indices(std::min(examples.rows(), kMaxExamplesThatAsk))));
    if (lacks_examples) {
      const Matrix traffic = all_of(&LayerData::first_traffic);
      for (std::size_t row = 0; row < traffic.rows(); ++row) requests.append_row(traffic[row]);
    }
    return {all_of(&LayerData::stances), declines_, requests, context_.pool};
  }

  // The folds' heads are only for calibration, which needs no stances.
  std::shared_ptr<const TurnoutHead> fit(const Layers& layers, bool votes, Rows rows) const {
    const bool is_final = rows.size() == labels_.size();
    // Negatives are only looked up, so they go last, where the whitening and the probe can leave them off.
    const auto negatives = std::stable_partition(rows.begin(), rows.end(),
                                                 [&](std::size_t row) { return labels_[row] != kNoRoute; });
    const std::span<const std::size_t> examples(rows.begin(), negatives);
    const Rows labels = select(labels_, rows);
    const auto example_labels = std::span(labels).first(examples.size());

    std::vector<Tap> taps;
    std::vector<Whitening> whitenings;
    for (const int layer : layers) {
      const LayerData& data = data_.at(layer);
      taps.push_back({layer});
      whitenings.push_back(is_plain()
                               ? identity(data.rows.columns())
                               : fit_route_whitening(data.rows.select_rows(examples), example_labels,
                                                     context_.routes, data.augmentations, context_.pool));
      round_to_half(whitenings.back().projection);
    }
    ExampleSpace space(
        std::move(whitenings),
        is_plain() ? plain_lengths(layers.size()) : layer_lengths(layers.size(), examples.size()),
        {votes ? map_ : nullptr, traffic_length()});
    Matrix vectors = place(space, layers, rows);
    ExampleIndex index(vectors, labels, rows, context_.routes);
    vectors.keep_first_rows(examples.size());
    DecliningProbe declining = is_final ? fit_declining(space, layers, votes, vectors) : DecliningProbe();
    Probe probe = fit_shortlister(std::move(vectors), {example_labels.begin(), example_labels.end()});
    std::vector<std::vector<std::int32_t>> token_ids(context_.routes);
    for (const std::size_t row : examples)
      std::ranges::copy(token_ids_[row], std::back_inserter(token_ids[labels_[row]]));
    auto fitted = std::make_shared<const TurnoutHead::Fitted>(
        TurnoutHead::Fitted{std::move(taps), votes, std::move(space), HalfMatrix(std::move(probe.weights)),
                            std::move(probe.bias), std::move(declining)});
    return std::make_shared<TurnoutHead>(std::move(fitted),
                                         ExampleMemory(std::move(index), RouteTokens(std::move(token_ids))));
  }

  // Fills in what calibration needs of the rows. The whitening has seen the labels, so each fold refits it
  // too.
  FittedHead cross_validate(const Layers& layers, bool votes) {
    FittedHead result;
    const auto routes = static_cast<double>(context_.routes);
    for (std::size_t row = 0; row < labels_.size(); ++row) {
      if (labels_[row] == kNoRoute) continue;
      result.rows_per_route += 1 / routes;
      result.tokens_per_route += static_cast<double>(token_ids_[row].size()) / routes;
    }
    for (const Split& split : splits_) {
      const auto head = fit(layers, votes, split.training);
      const Matrix vectors = place(head->space(), layers, split.held_out);
      const auto score = [&](const Rows& places, bool is_near_miss, std::vector<HeldOut>& scored) {
        const std::size_t first = scored.size();
        scored.resize(first + places.size());
        context_.pool.for_each(places.size(), [&](std::size_t i) {
          const std::size_t row = split.held_out[places[i]];
          scored[first + i] = {is_near_miss ? kNoRoute : labels_[row],
                               head->score_placed(vectors[places[i]], token_ids_[row], nullptr,
                                                  is_near_miss ? labels_[row] : kNoRoute),
                               draws_[row]};
        });
      };
      Rows places = indices(vectors.rows());
      score(places, false, result.held_out);
      std::erase_if(places, [&](std::size_t i) { return labels_[split.held_out[i]] == kNoRoute; });
      places.resize(std::min(places.size(), kMaxNearMisses / splits_.size()));
      score(places, true, result.near_misses);
    }
    report();
    return result;
  }

  FitContext context_;
  double c_;
  bool learns_stance_;
  std::vector<Layers> candidates_;
  std::vector<Tap> taps_;
  std::map<int, LayerData> data_;
  Matrix traffic_;  // of unit length, until the map is made
  std::shared_ptr<const TrafficMap> map_;
  Rows examples_;  // by route: how many of its rows are requests
  Rows labels_;
  std::vector<int> folds_;
  std::vector<Draw> draws_;
  std::vector<std::vector<std::int32_t>> token_ids_;
  std::vector<bool> declines_;  // by row of the stances
  std::vector<std::int32_t> cues_;
  std::vector<Split> splits_;
  std::size_t steps_ = 0;
  std::size_t done_ = 0;
};

}  // namespace

std::unique_ptr<Fitter> make_turnout_fitter(const FitContext& context) {
  return std::make_unique<TurnoutFitter>(context);
}

}  // namespace turnout::routing
