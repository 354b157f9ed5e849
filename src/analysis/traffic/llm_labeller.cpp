#include <optional>
#include <utility>

#include "routing/llm/client.h"
#include "routing/llm/route_choice.h"
#include "routing/router/llm_cards.h"
#include "routing/router/view.h"
#include "routing/text/follow_ups.h"
#include "turnout/labelling.h"

namespace turnout {

struct LlmLabeller::State {
  State(Router given, const LlmEndpoint& endpoint)
      : router(std::move(given)),
        cards(routing::CardMaker(routing::examples_of(router), router.info().routes).cards()),
        client(endpoint, {.timeout = 30, .retries = 3}) {}

  Router router;
  std::vector<routing::RouteCard> cards;
  routing::LlmClient client;
};

LlmLabeller::LlmLabeller(const Router& router, const LlmEndpoint& endpoint)
    : state_(std::make_shared<const State>(router, endpoint)) {}

// A shortlist hides the router's worst mistakes from the measured error, so it is as long as a prompt bears.
bool LlmLabeller::label(RequestToLabel& request) const {
  constexpr int kMaxRoutesShown = 200;
  const Router& router = state_->router;
  std::vector<routing::RouteCard> best;
  if (std::ssize(state_->cards) > kMaxRoutesShown) {
    for (const Candidate& candidate : router.route(request.request, {.top_k = kMaxRoutesShown}).candidates)
      best.push_back(state_->cards[routing::route_index(router.info(), candidate.route)]);
  }
  const std::vector<routing::RouteCard>& shown = best.empty() ? state_->cards : best;
  const routing::RouteChoice question(shown);
  const std::string text = routing::with_its_context(routing::Conversation(request.request, {}));
  const routing::RouteChoice::Answer answer = question.read(state_->client.ask(question.chat(text)).answer);
  if (!answer.route && !answer.declined) return false;
  request.label = answer.route ? shown[*answer.route].name : std::string(kNoRouteLabel);
  request.is_model_labelled = true;
  return true;
}

}  // namespace turnout
