#include "turnout/labelling.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "analysis/traffic/covering.h"
#include "analysis/traffic/groups.h"
#include "analysis/traffic/route_names.h"
#include "base/fail.h"
#include "base/random.h"
#include "base/utf8.h"
#include "inference/backbone/feature_stream.h"
#include "routing/router/view.h"
#include "routing/text/follow_ups.h"

namespace turnout::analysis {
namespace {

// Finding neighbours is quadratic, so requests are chosen among this many wordings, or twice what is asked
// for.
constexpr std::size_t kPoolSize = 5000;
constexpr std::size_t kNeighboursCovered = 60;

// A turn that stands alone is labelled alone. Any other needs what came before it, for whoever labels it too.
Request as_labelled(const Request& request, const routing::InputRecipe& recipe) {
  constexpr std::size_t kEarlierBytes = 1000;
  const routing::Conversation conversation(request, recipe.harness_tags);
  Request kept(std::string(conversation.last()));
  if (routing::context_dependence_of(conversation) == routing::ContextDependence::kNone) return kept;
  const auto earlier = conversation.earlier();
  for (const routing::Turn& turn : earlier.first(std::min(earlier.size(), routing::kEarlierTurnsRead))) {
    kept.messages.insert(kept.messages.begin(), {turn.by_user ? "user" : "assistant",
                                                 std::string(utf8_suffix(turn.text, kEarlierBytes))});
  }
  return kept;
}

struct Unlabelled {
  Request request;
  std::int64_t hash;
  bool is_new;  // the router has no example with its text
};

// The requests in a random order, less one for each example with its text. A text that is asked often thus
// stays as likely to be drawn as it is to come again.
std::vector<Unlabelled> shuffled_unlabelled(const Router& router, const Traffic& traffic, unsigned seed) {
  std::unordered_map<std::int64_t, std::size_t> examples;
  const std::vector<std::int64_t> hashes = routing::examples_of(router).hashes();
  const std::vector<routing::Origin> origins = routing::examples_of(router).origins();
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    if (origins[row] == routing::Origin::kExample) ++examples[hashes[row]];
  }
  std::vector<Unlabelled> requests;
  for (const Request& given : traffic.requests) {
    Request request = as_labelled(given, routing::recipe_of(router));
    const routing::Reading reading = routing::read_request(routing::model_of(router)->model.tokenizer,
                                                           routing::recipe_of(router), request);
    if (reading.empty && !reading.has_illegible) continue;  // it could not be an example
    const std::int64_t hash = routing::hash_of(request);
    const auto same = examples.find(hash);
    if (same != examples.end() && same->second > 0) {
      --same->second;
    } else {
      requests.push_back({std::move(request), hash, same == examples.end()});
    }
  }
  Random(seed).shuffle(requests);
  return requests;
}

// Wordings that the router has no example of, and what its last stage makes of them.
struct Pool {
  std::vector<Wording> wordings;
  std::unordered_map<std::int64_t, std::size_t> by_hash;
  routing::Matrix vectors;
  std::vector<routing::Prediction> predictions;
  std::vector<float> nearest;  // the cosine of the nearest row of the router's
};

Pool pool_of(const Router& router, std::span<const Unlabelled> requests, std::size_t size,
             const ProgressCallback& progress) {
  const inference::LoadedModel& loaded = *routing::model_of(router);
  Pool pool;
  std::vector<inference::Prompt> prompts;
  for (const auto& [request, hash, is_new] : requests) {
    if (const auto known = pool.by_hash.find(hash); known != pool.by_hash.end()) {
      ++pool.wordings[known->second].count;
    } else if (is_new && prompts.size() < size) {
      routing::Reading reading =
          routing::read_request(loaded.model.tokenizer, routing::recipe_of(router),
                                routing::Conversation(request, {}), routing::Extract::kLegible);
      if (reading.empty) continue;
      pool.by_hash[hash] = prompts.size();
      pool.wordings.push_back({&request, 1});
      prompts.push_back(std::move(reading.prompt));
    }
  }
  pool.predictions.resize(prompts.size());
  pool.nearest.resize(prompts.size());
  const routing::Stage& stage = routing::stages_of(router).back();
  const auto use = [&](std::size_t first, std::span<const inference::Features> batch) {
    if (first == 0) pool.vectors = routing::Matrix(prompts.size(), stage.head->placed(batch[0]).size());
    loaded.pool.for_each(batch.size(), [&](std::size_t i) {
      const routing::Scores scores = stage.head->score(batch[i]);
      pool.predictions[first + i] = routing::prediction_of(stage.calibration, scores);
      pool.wordings[first + i].nearest_route = router.info().routes[pool.predictions[first + i].route];
      pool.nearest[first + i] = std::max(scores.nearest[0].cosine, 0.F);
      std::ranges::copy(stage.head->placed(batch[i]), pool.vectors[first + i].begin());
    });
  };
  inference::FeatureStream{*loaded.backbone, loaded.pool.threads(), progress}.run(prompts, stage.head->taps(),
                                                                                  "reading traffic", use);
  return pool;
}

// A label teaches most where the router is torn. What it is sure of, or sure to reject, still counts a
// little.
std::vector<float> weights_of(const Pool& pool) {
  constexpr float kWeightOfSure = 0.1F;
  Rows order = routing::indices(pool.wordings.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return pool.predictions[row].certainty; });
  std::vector<float> weights(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    const float rank = static_cast<float>(i) / static_cast<float>(order.size());
    weights[order[i]] =
        static_cast<float>(pool.wordings[order[i]].count) * (4 * rank * (1 - rank) + kWeightOfSure);
  }
  return weights;
}

// Among descriptions, a new subject may be near enough to some route and yet fit none clearly.
bool lacks_a_route(const Pool& pool, const Rows& members) {
  constexpr float kLikelyNoRoute = 0.65F;
  constexpr float kPerhapsNoRoute = 0.35F;
  constexpr float kUnclear = 0.3F;
  const auto count = static_cast<float>(members.size());
  float no_route = 0;
  float certainty = 0;
  std::size_t replies = 0;
  for (const std::size_t member : members) {
    no_route += pool.predictions[member].near_miss / count;
    certainty += pool.predictions[member].certainty / count;
    replies += pool.wordings[member].request->messages.size() > 1 ? 1 : 0;
  }
  // Replies such as order numbers are alike, and take their routes from their conversations.
  if (2 * replies > members.size()) return false;
  return no_route >= kLikelyNoRoute || (no_route >= kPerhapsNoRoute && certainty <= kUnclear);
}

// `names` gets each wording's group.
std::vector<ProposedRoute> missing_routes(const Router& router, const Pool& pool,
                                          std::vector<std::string>& names) {
  const Rows rows = routing::indices(std::min(pool.wordings.size(), kMaxGrouped));
  const routing::Matrix vectors = pool.vectors.select_rows(rows);
  // Nearly all pairs of requests are unrelated, and their mean cosine is the squared length of their mean.
  std::vector<float> mean(vectors.columns());
  for (const std::size_t row : rows) std::ranges::transform(mean, vectors[row], mean.begin(), std::plus());
  const float unrelated = std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.F) /
                          static_cast<float>(rows.size() * rows.size());
  std::vector<Rows> groups = groups_of(std::span(pool.wordings).first(rows.size()), vectors, unrelated,
                                       routing::model_of(router)->pool);
  std::erase_if(groups, [&](const Rows& members) { return !lacks_a_route(pool, members); });

  std::vector<ProposedRoute> proposals;
  proposals.reserve(groups.size());
  for (const Rows& members : groups) proposals.push_back(proposal_of(pool.wordings, members));
  std::vector<std::string_view> background;
  background.reserve(pool.wordings.size());
  for (const Wording& wording : pool.wordings) background.push_back(routing::text_of(*wording.request));
  name_proposals(proposals, background, router.info().routes);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const std::size_t member : groups[group]) names[member] = proposals[group].name;
  }
  return proposals;
}

// Each kind keeps its order, and both keep their shares in any first part.
std::vector<RequestToLabel> interleaved(std::vector<RequestToLabel> drawn,
                                        std::vector<RequestToLabel> chosen) {
  std::vector<RequestToLabel> all;
  std::size_t next_drawn = 0;
  std::size_t next_chosen = 0;
  while (all.size() < drawn.size() + chosen.size()) {
    const bool is_drawn =
        next_chosen == chosen.size() || next_drawn * chosen.size() < next_chosen * drawn.size();
    all.push_back(std::move(is_drawn ? drawn[next_drawn++] : chosen[next_chosen++]));
  }
  return all;
}

void add_suggestions(const Router& router, std::span<RequestToLabel> requests,
                     const ProgressCallback& progress) {
  std::vector<Example> examples;
  for (const RequestToLabel& row : requests) examples.push_back({row.request, {}});
  const std::vector<Decision> decisions = routing::route_all(router, examples, {.top_k = 1}, progress);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const bool has_none = decisions[i].verdict == Verdict::kOutOfScope;
    requests[i].suggestion = has_none ? std::string(kNoRouteLabel) : decisions[i].candidates[0].route;
    requests[i].certainty = decisions[i].certainty;
  }
}

}  // namespace
}  // namespace turnout::analysis

namespace turnout {

Selection choose_for_labelling(const Router& router, const Traffic& traffic, const LabelOptions& options,
                               const ProgressCallback& progress) {
  using namespace analysis;
  if (!routing::keeps_rows(router)) {
    fail<UsageError>(
        "a router of the method {} cannot choose requests to label; train one of the default method",
        excerpt(router.info().method));
  }
  const bool is_share = options.random_share >= 0 && options.random_share <= 1;
  if (!is_share) fail<UsageError>("the random share must lie from 0 to 1, not {}", options.random_share);
  const std::vector<Unlabelled> requests = shuffled_unlabelled(router, traffic, options.seed);
  const std::size_t count = std::min(options.count, requests.size());
  const Pool pool = pool_of(router, requests, std::max(kPoolSize, 2 * count), progress);

  Selection selection;
  std::vector<std::string> groups(pool.wordings.size());
  if (!groups.empty()) selection.groups = missing_routes(router, pool, groups);
  Covering covering(
      routing::nearest_rows(pool.vectors, pool.vectors, kNeighboursCovered, routing::model_of(router)->pool),
      weights_of(pool), pool.nearest);
  std::vector<RequestToLabel> drawn;
  const auto share = static_cast<std::size_t>(std::lround(options.random_share * static_cast<double>(count)));
  const std::size_t random_count = std::max(share, count - std::min(count, pool.wordings.size()));
  for (const Unlabelled& row : std::span(requests).first(random_count)) {
    drawn.push_back({row.request, true});
    const auto wording = pool.by_hash.find(row.hash);
    if (wording == pool.by_hash.end()) continue;
    drawn.back().group = groups[wording->second];
    covering.take(wording->second);
  }
  std::vector<RequestToLabel> chosen;
  while (drawn.size() + chosen.size() < count) {
    const std::optional<std::size_t> row = covering.take_best();
    if (!row) break;
    chosen.push_back({.request = *pool.wordings[*row].request, .group = groups[*row]});
  }
  selection.requests = interleaved(std::move(drawn), std::move(chosen));
  add_suggestions(router, selection.requests, progress);
  return selection;
}

}  // namespace turnout
