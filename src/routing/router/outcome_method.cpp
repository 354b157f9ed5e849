#include "routing/router/outcome_method.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/backbone/feature_stream.h"
#include "routing/router/state.h"
#include "routing/router/view.h"

namespace turnout::routing {
namespace {

const OutcomeHead& head_in(const Router::State& state) {
  return dynamic_cast<const OutcomeHead&>(*state.classifier.stages.back().head);
}

struct ForecastOfRequest {
  Forecast forecast;
  std::size_t tokens = 0;
  bool truncated = false;
};

std::vector<ForecastOfRequest> read_and_forecast(const RouteCall& call,
                                                 std::span<const Request* const> requests,
                                                 const ProgressCallback& progress) {
  const Router::State& state = call.state();
  const inference::LoadedModel& loaded = *state.classifier.loaded;
  const OutcomeHead& head = head_in(state);
  std::vector<Reading> readings(requests.size());
  std::vector<double> bytes(requests.size());
  loaded.pool.for_each(requests.size(), [&](std::size_t i) {
    const Conversation conversation = call.conversation(*requests[i]);
    readings[i] = read_request(loaded.model.tokenizer, state.recipe, conversation);
    bytes[i] = bytes_of(state.recipe, *requests[i], conversation);
  });

  std::vector<ForecastOfRequest> found(requests.size());
  std::vector<Prompt> prompts;
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (readings[i].empty) {
      found[i].forecast = head.forecast_for_nothing();
      continue;
    }
    found[i] = {{}, readings[i].prompt.ids.size(), readings[i].truncated};
    prompts.push_back(std::move(readings[i].prompt));
    owners.push_back(i);
  }
  const inference::FeatureStream stream{*loaded.backbone, loaded.pool.threads(), progress};
  stream.run(prompts, head.taps(), "routing", [&](std::size_t first, std::span<const Features> batch) {
    loaded.pool.for_each(batch.size(), [&](std::size_t i) {
      const std::size_t owner = owners[first + i];
      found[owner].forecast = head.forecast(batch[i], bytes[owner]);
    });
  });
  return found;
}

std::vector<std::size_t> permitted_in(const RouteCall& call) {
  std::vector<std::size_t> models = head_in(call.state()).order();
  std::erase_if(models, [&](std::size_t model) { return !call.query().permits(model); });
  return models;
}

// A half at the edge of what the router has seen.
float in_scope_of(const Forecast& forecast) {
  constexpr float kSharpness = 16;
  return std::isfinite(forecast.strangeness) ? 1 / (1 + std::pow(forecast.strangeness, kSharpness)) : 0;
}

class OutcomeMethod final : public ClassifierMethod {
 public:
  std::vector<Decision> route(const Router::State& state, std::span<const Request> requests,
                              const RouteOptions& options) const override {
    const RouteCall call(state, options);
    std::vector<OutcomeCall> calls;
    std::vector<const Request*> asked;
    for (const Request& request : requests) {
      calls.emplace_back(call, request);
      asked.push_back(&request);
    }
    std::vector<Decision> decisions;
    for (const auto& [forecast, tokens, truncated] : read_and_forecast(call, asked, {}))
      decisions.push_back(calls[decisions.size()].decide(forecast, tokens, truncated));
    return decisions;
  }

  Router::State among(const Router::State& /*state*/, std::span<const OwnRoute> /*routes*/,
                      const RouteOptions& /*options*/) const override {
    fail<UsageError>("a router of outcomes cannot take a request's own routes; use allow or deny");
  }
};

}  // namespace

std::shared_ptr<const RoutingMethod> outcome_method() {
  return std::make_shared<const OutcomeMethod>();
}

const OutcomeHead& outcome_head_of(const Router& router) {
  return head_in(Router::State::of(router));
}

std::vector<std::size_t> permitted_models(const Router& router, const RouteOptions& options) {
  return permitted_in(RouteCall(Router::State::of(router), options));
}

void refuse_outcome_router(const RouterInfo& info, std::string_view what, std::string_view remedy) {
  if (info.outcomes) fail<UsageError>("a router of outcomes cannot {}; {}", what, remedy);
}

double bytes_of(const InputRecipe& recipe, const Request& request, const Conversation& conversation) {
  if (!recipe.reads_history) return static_cast<double>(conversation.last().size());
  std::size_t bytes = 0;
  for (const Message& message : request.messages) bytes += message.content.size();
  return static_cast<double>(bytes);
}

OutcomeCall::OutcomeCall(const RouteCall& call, const Request& request)
    : call_(call),
      quality_(request.quality.value_or(
          call.options().quality.value_or(call.state().info.outcomes.value().quality))),
      permitted_(permitted_in(call)) {
  const RouterInfo& info = call.state().info;
  check_quality(quality_);
  for (const auto& [name, cost] : request.extra_costs) {
    if (!std::isfinite(cost))
      fail<UsageError>("the extra cost of '{}' is {}; make it a finite number", excerpt(name), cost);
    const std::size_t model = route_index(info, name);
    if (model == kNoRoute) continue;
    extra_costs_.resize(info.routes.size());
    extra_costs_[model] = cost;
  }
  if (const auto current = call.current_route(request).route;
      current && call.conversation(request).is_in_tool_loop())
    kept_ = current;
}

Decision OutcomeCall::decide(const Forecast& forecast, std::size_t tokens, bool truncated) const {
  const RouterInfo& info = call_.state().info;
  const OutcomeHead& head = head_in(call_.state());
  const std::optional<float> price = head.dial().price_for(quality_);
  std::vector<std::size_t> ranked = rank_models(forecast, {permitted_, price, extra_costs_});
  std::ranges::stable_partition(ranked, [&](std::size_t model) { return model == kept_; });
  const std::size_t of_all = kept_.value_or(choose_among(forecast, {head.order(), price, extra_costs_}));
  const auto candidate = [&](std::size_t place) {
    const Forecast::OfModel& expected = forecast.models[ranked[place]];
    return Candidate{info.routes[ranked[place]], place == 0 ? 1.F : 0.F, expected.quality, expected.cost};
  };

  std::vector<Candidate> candidates(std::min<std::size_t>(ranked.size(), call_.options().top_k));
  for (std::size_t place = 0; place < candidates.size(); ++place) candidates[place] = candidate(place);
  const Explanation explanation{{}, ranked.size() > 1 ? std::optional(candidate(1)) : std::nullopt};
  const RouteDetails& route = info.details[ranked[0]];
  return {.route = route.name,
          .verdict = Verdict::kRouted,
          .confidence = 1,
          .in_scope = in_scope_of(forecast),
          .candidates = std::move(candidates),
          .tokens = static_cast<int>(tokens),
          .truncated = truncated,
          .layers = tokens > 0 ? info.layers : 0,
          .router_version = info.version,
          .excluded = call_.query().permits(of_all) ? std::nullopt : std::optional(info.routes[of_all]),
          .explanation = call_.options().explain ? std::optional(explanation) : std::nullopt,
          .parent = route.parent.empty() ? std::nullopt : std::optional(route.parent),
          .parent_confidence = route.parent.empty() ? 0.F : 1.F,
          .target = route.target,
          .metadata = route.metadata,
          .basis = kept_ ? Basis::kCurrentRoute : Basis::kLastTurn,
          .certainty = forecast.models[ranked[0]].quality};
}

Decision OutcomeCall::decide(const Features& features, double bytes, std::size_t tokens,
                             bool truncated) const {
  const OutcomeHead& head = head_in(call_.state());
  return decide(tokens > 0 ? head.forecast(features, bytes) : head.forecast_for_nothing(), tokens, truncated);
}

std::vector<Forecast> forecast_all(const Router& router, std::span<const Request* const> requests,
                                   const RouteOptions& options, const ProgressCallback& progress) {
  const RouteCall call(Router::State::of(router), options);
  std::vector<Forecast> forecasts;
  for (ForecastOfRequest& found : read_and_forecast(call, requests, progress))
    forecasts.push_back(std::move(found.forecast));
  return forecasts;
}

}  // namespace turnout::routing
