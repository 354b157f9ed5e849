// NormStat and VecStat: each route is the moments of its tokens at every projection, and a prompt goes to the
// route whose moments are nearest its own. They differ only in their taps and their distance.
#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "base/fail.h"
#include "routing/heads/methods.h"
#include "routing/heads/papers/moments.h"
#include "routing/linalg/matrix.h"

namespace turnout::routing {
namespace {

constexpr int kDefaultLayers = 12;
constexpr double kPaperTau = 10;
// In the order of kProjections.
constexpr std::array<std::string_view, 7> kProjectionNames{"q", "k", "v", "o", "gate", "up", "down"};

Distance distance_of(std::string_view kind) {
  return kind == "vecstat-cos" ? Distance::kCosine : Distance::kKl;
}

Pooling pooling_of(std::string_view kind) {
  return kind == "normstat" ? Pooling::kNormMoments : Pooling::kMoments;
}

// The count of tokens behind each route's moments lets more be merged into them later.
struct RouteMoments {
  Matrix values;  // [routes][features]
  std::vector<float> tokens;

  void append(std::span<const float> moments, double count) {
    values.append_row(moments);
    tokens.push_back(static_cast<float>(count));
  }
};

class Statistics final : public Head {
 public:
  Statistics(std::string_view kind, std::vector<Tap> taps, std::vector<Module> modules, RouteMoments routes,
             float tau)
      : kind_(kind),
        taps_(std::move(taps)),
        modules_(std::move(modules)),
        routes_(std::move(routes)),
        tau_(tau) {
    for (std::size_t route = 0; route < routes_.values.rows(); ++route)
      baselines_.emplace_back(distance_of(kind), modules_, routes_.values[route]);
  }
  Statistics(const Statistics&) = delete;
  Statistics& operator=(const Statistics&) = delete;

  std::string_view kind() const override { return kind_; }
  const std::vector<Tap>& taps() const override { return taps_; }
  Scores score(const Features& features) const override { return score_with(features, 0, baselines_[0]); }
  TensorMap tensors() const override {
    return {{"moments", routes_.values.tensor()},
            {"tokens", vector_tensor(routes_.tokens)},
            {"tau", vector_tensor({tau_})}};
  }

  std::size_t parameters() const override { return routes_.values.rows() * routes_.values.columns(); }
  std::unique_ptr<Updater> updater(const HeadUpdate& update, ThreadPool& /*pool*/) const override {
    return std::make_unique<Merger>(*this, update.old_route);
  }

  // The scores with `substitute` standing for one route.
  Scores score_with(const Features& features, std::size_t replaced, const Baseline& substitute) const {
    const std::vector<double> terms = substitute.prompt_terms(features.values);
    std::vector<float> scores;
    for (std::size_t route = 0; route < baselines_.size(); ++route) {
      const Baseline& baseline = route == replaced ? substitute : baselines_[route];
      scores.push_back(static_cast<float>(-baseline.distance_to(features.values, terms) / tau_));
    }
    return scores_of(std::move(scores));
  }

 private:
  // A route that gets no rows keeps its moments bit for bit.
  class Merger final : public Updater {
   public:
    Merger(const Statistics& head, std::span<const std::size_t> old_route)
        : head_(head), old_route_(old_route) {}

    void add(const Features& features, std::size_t route) override {
      const auto [entry, is_first] = changed_.try_emplace(route, head_.modules_);
      if (const std::size_t old = old_route_[route]; is_first && old != kNoRoute)
        entry->second.add({head_.routes_.values[old], static_cast<std::size_t>(head_.routes_.tokens[old])});
      entry->second.add(features);
    }

    std::shared_ptr<const Head> finish() override {
      RouteMoments routes{Matrix(0, head_.routes_.values.columns()), {}};
      for (std::size_t route = 0; route < old_route_.size(); ++route) {
        if (const auto changed = changed_.find(route); changed != changed_.end()) {
          routes.append(changed->second.values(), changed->second.tokens());
        } else {
          routes.append(head_.routes_.values[old_route_[route]], head_.routes_.tokens[old_route_[route]]);
        }
      }
      return std::make_shared<Statistics>(head_.kind_, head_.taps_, head_.modules_, std::move(routes),
                                          head_.tau_);
    }

   private:
    const Statistics& head_;
    std::span<const std::size_t> old_route_;
    std::map<std::size_t, PooledMoments> changed_;
  };

  std::string kind_;
  std::vector<Tap> taps_;
  std::vector<Module> modules_;
  RouteMoments routes_;
  float tau_;
  std::vector<Baseline> baselines_;
};

std::vector<Site> chosen_projections(const FitContext& context) {
  std::vector<Site> sites;
  for (const std::size_t place : subset_setting(context.settings, "projections", kProjectionNames)) {
    sites.push_back(inference::kProjections.at(place));
    if (context.shape.width(sites.back()) == 0)
      fail<UsageError>("the model has no '{}' projection; leave it out of `projections`",
                       kProjectionNames.at(place));
  }
  if (!sites.empty()) return sites;
  std::ranges::copy_if(inference::kProjections, std::back_inserter(sites),
                       [&](Site site) { return context.shape.width(site) > 0; });
  return sites;
}

std::vector<Tap> projection_taps(const FitContext& context, Pooling pooling, bool normalised) {
  const int layers = context.deepest_layer.value_or(std::min(kDefaultLayers, context.shape.layers));
  if (layers == 0)
    fail<UsageError>("this method reads projections, and layer 0 has none; allow at least one layer");
  const std::vector<Site> sites = chosen_projections(context);
  std::vector<Tap> taps;
  for (int layer = 1; layer <= layers; ++layer) {
    for (const Site site : sites) taps.push_back({layer, site, pooling, normalised});
  }
  return taps;
}

class StatisticsFitter final : public Fitter {
 public:
  StatisticsFitter(std::string_view kind, const FitContext& context)
      : kind_(kind),
        context_(context),
        tau_(positive_setting(context.settings, "tau")),
        taps_(projection_taps(context, pooling_of(kind),
                              flag_setting(context.settings, "normalised").value_or(false))),
        modules_(modules_of(context.shape, taps_)),
        routes_(context.routes, PooledMoments(modules_)) {}

  const std::vector<Tap>& taps() const override { return taps_; }

  void add(std::span<const FitRow> rows) override {
    for (const FitRow& row : rows) {
      if (row.route != kNoRoute) routes_[row.route].add(row.features);
      if (row.route == kNoRoute || row.fold != kNeverHeldOut)
        keep(row, row.route == kNoRoute ? negatives_ : sample_);
    }
  }

  Fit finish() override {
    RouteMoments moments{Matrix(0, feature_size(context_.shape, taps_)), {}};
    for (const PooledMoments& route : routes_) moments.append(route.values(), route.tokens());
    const auto head =
        std::make_shared<Statistics>(kind_, taps_, modules_, std::move(moments), tau_.value_or(kPaperTau));

    std::vector<HeldOut> held_out(sample_.groups.size());
    context_.pool.for_each(held_out.size(), [&](std::size_t i) {
      const std::vector<Kept>& group = sample_.groups[i];
      PooledMoments others = routes_[group[0].route];
      for (const Kept& row : group) others.remove(row.features());
      const Baseline baseline(distance_of(kind_), modules_, others.values());
      held_out[i] = {group[0].route, head->score_with(group[0].features(), group[0].route, baseline)};
    });
    for (const std::vector<Kept>& group : negatives_.groups)
      held_out.push_back({kNoRoute, head->score(group[0].features())});

    Settings settings{{"normalised", taps_[0].normalised ? "true" : "false"}};
    if (context_.settings.contains("projections"))
      settings["projections"] = context_.settings.at("projections");
    if (tau_) settings["tau"] = fmt::format("{}", *tau_);
    return {{{head, std::move(held_out)}}, std::move(settings), tau_.has_value()};
  }

 private:
  struct Kept {
    std::vector<float> values;
    std::size_t tokens;
    std::size_t route;
    std::size_t group;

    Features features() const { return {values, tokens}; }
  };
  // A sample holds whole groups, since a row's copies must be left out with it.
  struct Sample {
    std::vector<std::vector<Kept>> groups;
    std::size_t bytes = 0;
    bool full = false;
  };

  void keep(const FitRow& row, Sample& sample) const {
    if (sample.full) return;
    if (sample.groups.empty() || sample.groups.back()[0].group != row.group) sample.groups.emplace_back();
    const std::span<const float> values = row.features.values;
    sample.groups.back().push_back(
        {{values.begin(), values.end()}, row.features.tokens, row.route, row.group});
    sample.bytes += values.size_bytes();
    sample.full = sample.bytes > context_.sample_bytes || sample.groups.size() > kEnoughHeldOut;
    if (sample.full) sample.groups.pop_back();
  }

  std::string kind_;
  FitContext context_;
  std::optional<double> tau_;
  std::vector<Tap> taps_;
  std::vector<Module> modules_;
  std::vector<PooledMoments> routes_;
  Sample sample_;
  Sample negatives_;
};

}  // namespace

std::unique_ptr<Fitter> make_statistics_fitter(std::string_view kind, const FitContext& context) {
  return std::make_unique<StatisticsFitter>(kind, context);
}

std::shared_ptr<const Head> load_statistics(const SavedHead& saved) {
  for (const Tap& tap : saved.taps) {
    if (tap.pooling != pooling_of(saved.kind)) fail("a tap of its '{}' head gives no moments", saved.kind);
  }
  const float tau = load_vector(saved.tensors, "tau", 1)[0];
  if (tau <= 0) fail("its tau is not positive");
  RouteMoments routes{
      Matrix::load(saved.tensors, "moments", saved.routes, feature_size(saved.shape, saved.taps)),
      load_vector(saved.tensors, "tokens", saved.routes)};
  if (std::ranges::any_of(routes.tokens, [](float count) { return count < 1 || count > 1e15F; }))
    fail("a route's count of tokens is out of range");
  return std::make_shared<Statistics>(saved.kind, saved.taps, modules_of(saved.shape, saved.taps),
                                      std::move(routes), tau);
}

}  // namespace turnout::routing
