#include "routing/router/llm_method.h"

#include <optional>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/format/route_details.h"
#include "routing/llm/client.h"
#include "routing/llm/route_choice.h"
#include "routing/router/llm_cards.h"
#include "routing/router/method.h"
#include "routing/router/route_call.h"
#include "routing/router/state.h"
#include "routing/text/follow_ups.h"

namespace turnout::routing {
namespace {

class LlmMethod final : public RoutingMethod {
 public:
  LlmMethod(const LlmManifest& manifest, LlmEndpoint endpoint)
      : cards_(manifest.cards),
        min_confidence_(manifest.min_confidence),
        among_all_(cards_),
        endpoint_(std::move(endpoint)) {
    if (!endpoint_.url.empty()) client_.emplace(endpoint_, LlmClient::Limits{.timeout = 30, .retries = 3});
  }

  // One call for each request, in turn. Throws if one fails.
  std::vector<Decision> route(const Router::State& state, std::span<const Request> requests,
                              const RouteOptions& options) const override {
    check_can_route(state);
    if (options.judge != LlmEndpoint())
      fail<UsageError>("a router of the method llm has no shortlist for a judge; leave the judge out");
    if (options.multi) fail<UsageError>("a router of the method llm names one route; leave out multi");
    const RouteCall call(state, options);
    std::vector<std::size_t> offered;
    for (std::size_t route = 0; route < cards_.size(); ++route) {
      if (call.query().permits(route)) offered.push_back(route);
    }
    std::optional<RouteChoice> among_some;
    if (offered.size() < cards_.size()) {
      std::vector<RouteCard> cards;
      cards.reserve(offered.size());
      for (const std::size_t route : offered) cards.push_back(cards_[route]);
      among_some.emplace(cards);
    }

    std::vector<Decision> decisions;
    decisions.reserve(requests.size());
    for (const Request& request : requests)
      decisions.push_back(route_one(call, among_some ? *among_some : among_all_, offered, request));
    return decisions;
  }

  void check_can_route(const Router::State& state) const override {
    constexpr std::size_t kShownBytes = 200;
    if (client_) return;
    fail<UsageError>(
        "this router asks an LLM, and sends nothing to the URL in its file ({}); give a URL that you trust, "
        "with --llm-url, a server's llm_url, or the option llm of load()",
        excerpt(state.info.settings.at("url"), kShownBytes));
  }

  Router::State among(const Router::State& state, std::span<const OwnRoute> routes,
                      const RouteOptions& /*options*/) const override {
    LlmManifest manifest{info_among(state.info, routes), {}, {}};
    manifest.min_confidence = min_confidences(manifest.info.details);
    for (const auto& [given, namesake, is_known] : routes) {
      RouteCard& card = manifest.cards.emplace_back(is_known ? cards_[namesake] : RouteCard{given->name});
      if (!given->description.empty())
        card.description = utf8_prefix(given->description, kMaxDescriptionBytes);
    }
    Router::State made;
    made.method = std::make_shared<const LlmMethod>(manifest, endpoint_);
    made.info = std::move(manifest.info);
    return made;
  }

  // The URL is left out, since it says only where the model is, as a folder does for other routers.
  std::string version(const Router::State& state) const override {
    return content_checksum({{{"model", state.info.model},
                              {"prompt", std::to_string(RouteChoice::kVersion)},
                              {"routes", to_metadata(manifest_of(state)).at("routes")}},
                             {}});
  }

  Safetensors contents(const Router::State& state, const SaveOptions& options) const override {
    if (options.bundle)
      fail<UsageError>("the method llm has no model to bundle; save the router without one");
    for (const RouteCard& card : cards_) {
      if (options.examples || card.examples.empty()) continue;
      fail<UsageError>(
          "the LLM knows the route '{}' only by its examples; keep them, or give it a description",
          excerpt(card.name));
    }
    return {to_metadata(manifest_of(state)), {}};
  }

  // The cards quote examples, so they are made again.
  Router::State with_examples(Router::State state, ExampleStore examples) const override {
    state.examples = std::move(examples);
    if (!state.examples.has_texts()) return state;
    return llm_state({state.info, CardMaker(state.examples, state.info.routes).cards(), min_confidence_},
                     state.examples, endpoint_);
  }

 private:
  LlmManifest manifest_of(const Router::State& state) const { return {state.info, cards_, min_confidence_}; }

  // `offered` has the route of each of the question's cards.
  Decision route_one(const RouteCall& call, const RouteChoice& question, std::span<const std::size_t> offered,
                     const Request& request) const {
    const Conversation conversation = call.conversation(request);
    const std::optional<std::size_t> current = call.current_route(request).route;
    if (current &&
        (conversation.is_in_tool_loop() || context_dependence_of(conversation) == ContextDependence::kValue))
      return call.decision_to_stay(*current);

    const std::string with_context = with_its_context(conversation);
    const std::string_view text = trim(with_context);
    if (text.empty()) {
      Classification nothing = call.classify_nothing();
      nothing.runner_up.reset();  // this method explains nothing
      return call.decision(nothing, 0, false);
    }

    const ChatReply reply = client_->ask(question.chat(text));
    const std::optional<std::size_t> place = question.read(reply.answer).route;
    const Classification answer = place ? classify_as(offered[*place]) : Classification();
    ViewPrediction prediction = call.prediction(answer, reply.usage ? reply.usage->input : 0,
                                                text.size() > RouteChoice::kMaxTextBytes);
    // An LLM gives no confidence, so it cannot meet a route's demand for one.
    if (place && prediction.is_guarded) {
      prediction.verdict = Verdict::kAmbiguous;
      prediction.doubt = Doubt::kMinConfidence;
    }
    const Basis basis = with_context == conversation.last() ? Basis::kLastTurn : Basis::kConversation;
    return call.decision({.prediction = prediction, .basis = basis}, answer, reply.usage);
  }

  // By route.
  std::vector<RouteCard> cards_;
  std::vector<float> min_confidence_;

  RouteChoice among_all_;
  LlmEndpoint endpoint_;
  std::optional<LlmClient> client_;  // none unless the user gave a URL
};

LlmEndpoint endpoint_in(Settings settings, const LlmEndpoint& given) {
  for (const auto& [key, value] : settings) {
    if (key != "url" && key != "model" && key != "timeout")
      fail<UsageError>("the method llm has no setting '{}'; it has url, model and timeout", excerpt(key));
  }
  if (settings["url"].empty() || settings["model"].empty())
    fail<UsageError>("the method llm needs an endpoint and a model; set url=BASE_URL,model=NAME");
  return {given.url, settings["model"], positive_setting(settings, "timeout"), given.key_variable};
}

}  // namespace

// The two ways to name the model must not disagree in silence.
void name_model(const std::string& one, const std::string& other, Settings& settings) {
  if (!one.empty() && !other.empty() && one != other)
    fail<UsageError>("the LLM is named both '{}' and '{}'; keep one", excerpt(one), excerpt(other));
  if (!one.empty() || !other.empty()) settings["model"] = one.empty() ? other : one;
}

Router::State llm_state(const LlmManifest& manifest, const ExampleStore& examples, const LlmEndpoint& given) {
  const LlmEndpoint endpoint = endpoint_in(manifest.info.settings, given);
  Router::State state;
  state.info = manifest.info;
  state.info.model = endpoint.model;
  state.examples = examples;
  state.method = std::make_shared<const LlmMethod>(manifest, endpoint);
  state.info.version = state.method->version(state);
  return state;
}

LlmManifest with_endpoint(LlmManifest manifest, const LoadOptions& options) {
  Settings& settings = manifest.info.settings;
  name_model(options.model, options.llm.model, settings);
  if (!options.llm.url.empty()) settings["url"] = options.llm.url;
  if (options.llm.timeout) settings["timeout"] = fmt::format("{}", *options.llm.timeout);
  return manifest;
}

}  // namespace turnout::routing
