#include "routing/router/llm_router.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/heads/settings.h"
#include "routing/llm/client.h"
#include "routing/llm/route_choice.h"
#include "routing/router/decider.h"
#include "routing/router/llm_cards.h"
#include "routing/router/routing.h"
#include "routing/router/view.h"
#include "routing/text/follow_ups.h"

namespace turnout::routing {

struct LlmRouter {
  LlmRouter(std::vector<RouteCard> routes, const LlmEndpoint& endpoint)
      : cards(std::move(routes)), among_all(cards) {
    if (!endpoint.url.empty()) client.emplace(endpoint, LlmClient::Patience{.timeout = 30, .retries = 3});
  }

  std::vector<RouteCard> cards;  // by route
  RouteChoice among_all;
  std::optional<LlmClient> client;  // none unless the user gave a URL
};

namespace {

// The settings may be a stranger's, so they say neither where texts go nor which key goes with them.
LlmEndpoint endpoint_in(Settings settings, const LlmEndpoint& given) {
  for (const auto& [key, value] : settings) {
    if (key != "url" && key != "model" && key != "timeout") {
      fail<UsageError>("the method llm has no setting '{}'; it has url, model and timeout", excerpt(key));
    }
  }
  if (settings["url"].empty() || settings["model"].empty())
    fail<UsageError>("the method llm needs an endpoint and a model; set url=BASE_URL,model=NAME");
  return {given.url, settings["model"], positive_setting(settings, "timeout"), given.key_variable};
}

// `offered` has the route of each of the choice's cards.
Decision decide(const Router::State& state, const RouteChoice& choice, std::span<const std::size_t> offered,
                std::string_view text) {
  const ChatReply reply = state.llm->client->ask(choice.chat(text));
  Decision decision;
  decision.router_version = state.info.version;
  decision.usage = reply.usage;
  decision.truncated = text.size() > RouteChoice::kMaxTextBytes;
  if (reply.usage) decision.tokens = static_cast<int>(reply.usage->input);
  const std::optional<std::size_t> chosen = choice.read(reply.answer).route;
  if (!chosen) return decision;

  const std::size_t route = offered[*chosen];
  decision.candidates = {{state.info.routes[route], 1}};
  decision.confidence = 1;
  decision.in_scope = 1;
  decision.verdict = Verdict::kAmbiguous;
  if (state.thresholds.route_confidence[route] == 0) route_to(state.info.details[route], decision);
  return decision;
}

}  // namespace

// The two ways to name the model must not disagree in silence.
void name_model(const std::string& one, const std::string& other, Settings& settings) {
  if (!one.empty() && !other.empty() && one != other)
    fail<UsageError>("the LLM is named both '{}' and '{}'; keep one", excerpt(one), excerpt(other));
  if (!one.empty() || !other.empty()) settings["model"] = one.empty() ? other : one;
}

std::vector<Decision> ask_llm(const Router::State& state, std::span<const Request> requests,
                              const RouteOptions& options) {
  if (options.judge != LlmEndpoint())
    fail<UsageError>("a router of the method llm has no shortlist for a judge; leave the judge out");
  if (options.multi) fail<UsageError>("a router of the method llm names one route; leave out multi");
  const Decider decider(state, options);
  std::vector<std::size_t> offered;
  for (std::size_t route = 0; route < state.info.routes.size(); ++route) {
    if (decider.permits(route)) offered.push_back(route);
  }
  std::optional<RouteChoice> among_some;
  if (offered.size() < state.info.routes.size()) {
    std::vector<RouteCard> cards;
    cards.reserve(offered.size());
    for (const std::size_t route : offered) cards.push_back(state.llm->cards[route]);
    among_some.emplace(cards);
  }

  std::vector<Decision> decisions(requests.size());
  const std::vector<Conversation> conversations = conversations_of(state, requests, options);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const bool says_nothing_new = conversations[i].is_in_tool_loop() ||
                                  context_dependence_of(conversations[i]) == ContextDependence::kValue;
    if (says_nothing_new && decider.keep(current_route_of(requests[i], options), decisions[i])) continue;
    const std::string text = with_its_context(conversations[i]);
    if (trim(text).empty()) {
      decider.reject(decisions[i]);
    } else {
      decisions[i] = decide(state, among_some ? *among_some : state.llm->among_all, offered, trim(text));
      if (text != conversations[i].last()) decisions[i].basis = Basis::kConversation;
    }
    if (options.explain) decisions[i].explanation.emplace();
  }
  return decisions;
}

Router::State with_endpoint(const Router::State& state, const LoadOptions& options) {
  LlmManifest manifest = llm_manifest(state);
  Settings& settings = manifest.info.settings;
  name_model(options.model, options.llm.model, settings);
  if (!options.llm.url.empty()) settings["url"] = options.llm.url;
  if (options.llm.timeout) settings["timeout"] = fmt::format("{}", *options.llm.timeout);
  return llm_state(manifest, state.examples, options.llm);
}

void require_llm_url(const Router& router) {
  const Router::State& state = Router::State::of(router);
  if (!state.llm || state.llm->client) return;
  constexpr std::size_t kShownBytes = 200;
  fail<UsageError>(
      "this router asks an LLM, and sends nothing to the URL in its file ({}); give a URL that you trust, "
      "with "
      "--llm-url, a server's llm_url, or the option llm of load()",
      excerpt(state.info.settings.at("url"), kShownBytes));
}

LlmManifest llm_manifest(const Router::State& state) {
  return {state.info, state.llm->cards, state.thresholds.route_confidence};
}

Router::State llm_state(const LlmManifest& manifest, const ExampleStore& examples, const LlmEndpoint& given) {
  const LlmEndpoint endpoint = endpoint_in(manifest.info.settings, given);
  Router::State state;
  state.info = manifest.info;
  state.info.model = endpoint.model;
  state.thresholds.route_confidence = manifest.min_confidence;
  state.examples = examples;
  state.llm = std::make_shared<const LlmRouter>(manifest.cards, endpoint);
  state.info.version = llm_version(state);
  return state;
}

void check_llm_saving(const Router::State& state, const SaveOptions& options) {
  if (options.bundle) fail<UsageError>("the method llm has no model to bundle; save the router without one");
  for (const RouteCard& card : state.llm->cards) {
    if (options.examples || card.examples.empty()) continue;
    fail<UsageError>("the LLM knows the route '{}' only by its examples; keep them, or give it a description",
                     excerpt(card.name));
  }
}

// The URL says only where the model is, as a folder does for other routers.
std::string llm_version(const Router::State& state) {
  return content_checksum({{{"model", state.info.model},
                            {"prompt", std::to_string(RouteChoice::kVersion)},
                            {"routes", to_metadata(llm_manifest(state)).at("routes")}},
                           {}});
}

}  // namespace turnout::routing
