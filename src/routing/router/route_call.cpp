#include "routing/router/route_call.h"

#include <algorithm>
#include <string_view>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/router/judge.h"
#include "routing/router/outcome_method.h"
#include "routing/router/state.h"
#include "routing/router/view.h"

namespace turnout::routing {
namespace {

std::vector<bool> excluded_routes(const RouterInfo& info, const RouteOptions& options) {
  if (options.allow.empty() && options.deny.empty()) return {};
  std::vector<bool> excluded(info.routes.size(), !options.allow.empty());
  const auto mark = [&](const std::vector<std::string>& names, bool is_denied) {
    for (const std::string& name : names) {
      const std::size_t route = route_index(info, name);
      if (route == kNoRoute) {
        fail<UsageError>("cannot {} '{}': the router has no such route; check its spelling",
                         is_denied ? "deny" : "allow", excerpt(name));
      }
      excluded[route] = is_denied;
    }
  };
  mark(options.allow, false);
  mark(options.deny, true);
  if (std::count(excluded.begin(), excluded.end(), false) == 0)
    fail<UsageError>("every route is denied; leave at least one");
  return excluded;
}

// A route that is the parent of others counts as one of them.
const std::string& family_name(const RouteDetails& route) {
  return route.parent.empty() ? route.name : route.parent;
}

// The permitted routes that share a parent with the best. A prompt that is routed to a parent has none.
std::vector<std::size_t> family_of(std::span<const RouteDetails> routes, const Query& query, std::size_t best,
                                   Verdict verdict) {
  std::vector<std::size_t> family;
  const std::string& parent = family_name(routes[best]);
  if (routes[best].parent.empty() &&
      (verdict == Verdict::kRouted || std::ranges::count(routes, parent, &RouteDetails::parent) == 0))
    return family;
  for (std::size_t route = 0; route < routes.size(); ++route) {
    if (query.permits(route) && (routes[route].parent == parent || routes[route].name == parent))
      family.push_back(route);
  }
  return family;
}

struct Parent {
  std::string_view name;  // empty if there is none
  float confidence = 0;
};

Parent parent_of(std::span<const RouteDetails> routes, const Choice& choice, const Classification& source) {
  const ViewPrediction& chosen = choice.prediction;
  if (chosen.verdict == Verdict::kOutOfScope || chosen.is_withheld()) return {};
  const Parent found = source.group_probability
                           ? Parent{family_name(routes[source.prediction.route]), *source.group_probability}
                           : Parent();
  // A route that the classifier did not pick may have another parent, which is then as likely as the route.
  const std::string& own = routes[chosen.route].parent;
  const bool has_route = chosen.verdict == Verdict::kRouted || choice.basis == Basis::kCurrentRoute;
  if (!has_route || found.name == own) return found;
  return {own, own.empty() ? 0 : chosen.confidence};
}

// The chosen route comes first, even if a judge picked it from further down.
std::vector<Candidate> candidates_of(std::span<const std::string> names, const ViewPrediction& chosen,
                                     const Classification& source, std::size_t count) {
  std::vector<Candidate> candidates;
  if (source.ranked.empty()) return candidates;
  candidates.reserve(std::min(count, source.ranked.size()));
  candidates.push_back({names[chosen.route], chosen.confidence});
  for (const auto& [route, probability] : source.ranked) {
    if (route != chosen.route && candidates.size() < count) candidates.push_back({names[route], probability});
  }
  return candidates;
}

std::optional<Candidate> runner_up_of(std::span<const std::string> names, const ViewPrediction& chosen,
                                      const Classification& source, bool is_judged) {
  if (is_judged && source.ranked.size() > 1) return candidates_of(names, chosen, source, 2)[1];
  if (!source.runner_up) return std::nullopt;
  return Candidate{names[source.runner_up->route], source.runner_up->probability};
}

std::vector<Intent> named_intents(std::span<const std::string> names, std::span<const ChosenIntent> chosen) {
  std::vector<Intent> intents;
  intents.reserve(chosen.size());
  for (const auto& [route, confidence, text, certainty] : chosen)
    intents.push_back({names[route], confidence, std::string(text), certainty});
  return intents;
}

// The best permitted route may not be the best of all, and is then less certain as it is less likely.
float certainty_of(const Prediction& prediction, const RankedRoute& best) {
  if (best.route == prediction.route) return prediction.certainty;
  return prediction.confidence > 0 ? prediction.certainty * best.probability / prediction.confidence : 0;
}

std::optional<AsRequest> as_request(const Thresholds& thresholds, const Classification& answer) {
  if (answer.prediction.stance == Stance::kAsks || answer.is_excluded) return std::nullopt;
  Prediction asking = answer.prediction;
  asking.stance = Stance::kAsks;
  asking.declining = 0;
  asking.certainty = asking.certainty_as_request;
  return AsRequest{verdict_of(thresholds, asking), asking.certainty,
                   doubt_of(thresholds, asking).value_or(answer.doubt)};
}

std::optional<Doubt> main_doubt(const ViewPrediction& chosen) {
  if (chosen.verdict != Verdict::kAmbiguous) return std::nullopt;
  return chosen.is_withheld() ? Doubt::kWithheld : chosen.doubt;
}

}  // namespace

RouteCall::RouteCall(const Router::State& state, const RouteOptions& options)
    : state_(state), options_(options), harness_tags_(options.harness_tags) {
  if (options.top_k < 1) fail<UsageError>("top_k must be at least 1, not {}", options.top_k);
  if (options.current_route && route_index(state.info, *options.current_route) == kNoRoute) {
    fail<UsageError>("the current route '{}' is none of the router's; check its spelling",
                     excerpt(*options.current_route));
  }
  if (options.quality) {
    if (!state.info.outcomes)
      fail<UsageError>("the router was trained on labels, so it has no quality to set; leave that out");
    check_quality(*options.quality);
  }
  if (options.multi) refuse_outcome_router(state.info, "list several intents", "leave out multi");
  // What a judge sees must not depend on how many candidates the caller wants.
  const std::size_t shortlist = options.judge.url.empty() ? 0 : kJudgeShortlist;
  query_ = {.top_k = std::max(static_cast<std::size_t>(options.top_k), shortlist),
            .early_exit = options.early_exit,
            .excluded = excluded_routes(state.info, options),
            .group_of = [this](std::size_t route, Verdict verdict) {
              return family_of(state_.info.details, query_, route, verdict);
            }};
  check_harness_tags(harness_tags_);
  const std::vector<std::string>& own_tags = state.recipe.harness_tags;
  if (!harness_tags_.empty()) harness_tags_.insert(harness_tags_.end(), own_tags.begin(), own_tags.end());
}

Conversation RouteCall::conversation(const Request& request) const {
  return {request, harness_tags_.empty() ? state_.recipe.harness_tags : harness_tags_};
}

Plan RouteCall::plan(const Request& request) const {
  return {state_.recipe, conversation(request), current_route(request), options_.multi};
}

CurrentRoute RouteCall::current_route(const Request& request) const {
  const std::optional<std::string>& name =
      request.current_route ? request.current_route : options_.current_route;
  const std::size_t route = name ? route_index(state_.info, *name) : kNoRoute;
  if (route == kNoRoute || !query_.permits(route)) return {name.has_value()};
  return {true, route, is_guarded(state_.info.details[route])};
}

Classification RouteCall::classify_nothing() const {
  return routing::classify_nothing(state_.info.routes.size(), query_);
}

ViewPrediction RouteCall::prediction(const Classification& answer, std::size_t tokens, bool truncated) const {
  // Only an LLM can leave no candidate.
  const RankedRoute best = answer.ranked.empty() ? RankedRoute{0, 0} : answer.ranked[0];
  const bool guarded = is_guarded(state_.info.details[best.route]);
  const bool is_withheld = guarded && answer.prediction.stance == Stance::kMayDecline;
  return {.verdict = answer.verdict,
          .route = best.route,
          .confidence = best.probability,
          .in_scope = answer.prediction.in_scope,
          .certainty = is_withheld ? 0 : certainty_of(answer.prediction, best),
          .similarity = state_.keeps_rows() ? std::optional(answer.prediction.scope_score) : std::nullopt,
          .is_guarded = guarded,
          .is_excluded = answer.is_excluded,
          .is_exact_match = answer.is_exact_match,
          .is_like_conversation = state_.recipe.reads_history && !answer.nearest.empty() &&
                                  state_.examples.has_earlier_turns(answer.nearest[0].row),
          .tokens = static_cast<int>(tokens),
          .truncated = truncated,
          .layers = answer.layers,
          .declined = answer.is_declined ? std::optional(answer.prediction.route) : std::nullopt,
          .doubt = answer.doubt,
          .as_request = as_request(state_.classifier.thresholds, answer)};
}

std::vector<Neighbour> RouteCall::neighbours(const Classification& answer) const {
  std::vector<Neighbour> found;
  found.reserve(answer.nearest.size());
  for (const NearRow& near : answer.nearest)
    found.push_back(state_.examples.neighbour(near, state_.info.routes));
  return found;
}

Decision RouteCall::decision(const Choice& choice, const Classification& source,
                             const std::optional<TokenUsage>& usage,
                             const std::optional<Judgement>& judgement) const {
  const RouterInfo& info = state_.info;
  const ViewPrediction& chosen = choice.prediction;
  const RouteDetails& route = info.details[chosen.route];
  const bool is_routed = chosen.verdict == Verdict::kRouted;
  const bool is_judged = judgement && judgement->outcome == Judgement::Outcome::kChose;
  const Parent parent = parent_of(info.details, choice, source);
  return {
      .route = is_routed ? std::optional(route.name) : std::nullopt,
      .verdict = chosen.verdict,
      .confidence = chosen.confidence,
      .in_scope = chosen.in_scope,
      .candidates = candidates_of(info.routes, chosen, source, static_cast<std::size_t>(options_.top_k)),
      .tokens = chosen.tokens,
      .truncated = chosen.truncated,
      .layers = chosen.layers,
      .router_version = info.version,
      .excluded = source.is_excluded ? std::optional(info.routes[source.prediction.route]) : std::nullopt,
      .explanation = options_.explain
                         ? std::optional(Explanation{neighbours(source),
                                                     runner_up_of(info.routes, chosen, source, is_judged)})
                         : std::nullopt,
      .judge = judgement,
      .usage = usage,
      .parent = parent.name.empty() ? std::nullopt : std::optional(std::string(parent.name)),
      .parent_confidence = parent.confidence,
      .target = is_routed ? route.target : std::string(),
      .metadata = is_routed ? route.metadata : std::string(),
      .basis = choice.basis,
      .intents = choice.intents ? std::optional(named_intents(info.routes, *choice.intents)) : std::nullopt,
      .certainty = chosen.certainty,
      .declined = chosen.declined ? std::optional(info.routes[*chosen.declined]) : std::nullopt,
      .doubt = main_doubt(chosen)};
}

Decision RouteCall::decision(const Classification& answer, std::size_t tokens, bool truncated) const {
  return decision(Choice{prediction(answer, tokens, truncated)}, answer);
}

Decision RouteCall::decision_to_stay(std::size_t route) const {
  return decision(choose_current_route(route), classify_as(route));
}

}  // namespace turnout::routing
