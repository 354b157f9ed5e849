#include "routing/router/judge.h"

#include <algorithm>

#include "routing/llm/client.h"
#include "routing/llm/route_choice.h"
#include "routing/router/decider.h"
#include "routing/router/llm_cards.h"
#include "routing/router/routing.h"
#include "routing/text/follow_ups.h"

namespace turnout::routing {
namespace {

using Outcome = Judgement::Outcome;

constexpr int kShortlist = 5;
// The router's own verdict is at hand, and is better than a late one.
constexpr LlmClient::Patience kPatience{.timeout = 5, .retries = 0};

void promote(const Router::State& state, std::size_t place, Decision& decision) {
  const auto chosen = decision.candidates.begin() + static_cast<std::ptrdiff_t>(place);
  std::rotate(decision.candidates.begin(), chosen, chosen + 1);
  decision.confidence = decision.candidates[0].probability;
  route_to(state.info.details[place_of_route(state, decision.candidates[0].route)], decision);
  if (decision.candidates.size() > 1) decision.explanation->runner_up = decision.candidates[1];
}

// Guarded routes are shown too: without them, a request for one would be pushed to its neighbour.
Judgement judge(const Router::State& state, const LlmClient& client, const CardMaker& maker,
                std::string_view text, Decision& decision) {
  std::vector<RouteCard> shortlist;
  std::vector<bool> guarded;
  for (std::size_t i = 0; i < std::min<std::size_t>(kShortlist, decision.candidates.size()); ++i) {
    const std::size_t route = place_of_route(state, decision.candidates[i].route);
    shortlist.push_back(maker.card(route, decision.explanation->nearest));
    guarded.push_back(state.thresholds.route_confidence[route] > 0);
  }
  if (std::count(guarded.begin(), guarded.end(), false) == 0) return {Outcome::kGuarded};

  const RouteChoice choice(shortlist);
  ChatReply reply;
  try {
    reply = client.ask(choice.chat(text));
  } catch (const Error& error) {
    return {Outcome::kFailed, error.what()};
  }
  decision.usage = reply.usage;
  const RouteChoice::Answer answer = choice.read(reply.answer);
  if (answer.declined) return {Outcome::kAbstained};
  if (!answer.route) return {Outcome::kFailed, "the answer named no route of the shortlist"};
  if (guarded[*answer.route]) return {Outcome::kGuarded};
  promote(state, *answer.route, decision);
  return {Outcome::kChose};
}

}  // namespace

std::vector<Decision> decide_with_judge(const Router::State& state, const inference::Backbone& backbone,
                                        std::span<const Request> requests, const RouteOptions& options) {
  const LlmClient client(options.judge, kPatience);
  // What the judge sees must not depend on what the caller wants to be shown.
  RouteOptions in_full = options;
  if (options.top_k > 0) in_full.top_k = std::max(options.top_k, kShortlist);
  in_full.explain = true;
  std::vector<Decision> decisions = decide_requests(state, backbone, requests, in_full);

  const std::vector<Conversation> conversations = conversations_of(state, requests, options);
  std::optional<CardMaker> maker;
  for (std::size_t i = 0; i < decisions.size(); ++i) {
    Decision& decision = decisions[i];
    if (decision.verdict == Verdict::kAmbiguous) {
      if (!maker) maker.emplace(state.examples, state.info.routes);
      decision.judge = judge(state, client, *maker, with_its_context(conversations[i]), decision);
      if (decision.route && decision.intents && decision.intents->empty())
        decision.intents->push_back(
            {*decision.route, decision.confidence, std::string(conversations[i].last())});
    }
    decision.candidates.resize(std::min<std::size_t>(decision.candidates.size(), options.top_k));
    if (!options.explain) decision.explanation.reset();
  }
  return decisions;
}

}  // namespace turnout::routing
