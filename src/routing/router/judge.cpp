#include "routing/router/judge.h"

#include <algorithm>

#include "routing/router/route_call.h"
#include "routing/router/state.h"
#include "routing/router/view.h"
#include "routing/text/follow_ups.h"

namespace turnout::routing {
namespace {

using Outcome = Judgement::Outcome;

// Guarded routes are shown too: without them, a request for one would be pushed to its neighbour.
std::vector<RouteCard> shortlist_cards(const CardMaker& maker, std::span<const RankedRoute> shortlist,
                                       std::span<const Neighbour> nearest) {
  std::vector<RouteCard> cards;
  cards.reserve(shortlist.size());
  for (const RankedRoute& candidate : shortlist) cards.push_back(maker.card(candidate.route, nearest));
  return cards;
}

}  // namespace

JudgeQuestion::JudgeQuestion(const CardMaker& cards, std::span<const RouteDetails> routes,
                             std::span<const RankedRoute> shortlist, std::span<const Neighbour> nearest,
                             const Conversation& conversation)
    : choice_(shortlist_cards(cards, shortlist, nearest)),
      chat_(choice_.chat(with_its_context(conversation))) {
  for (const auto& [route, probability] : shortlist)
    choices_.push_back(is_guarded(routes[route]) ? std::nullopt
                                                 : std::optional(JudgeChoice{route, probability}));
}

JudgeQuestion JudgeQuestion::about(const Router& router, const Request& request, const Decision& decision) {
  const Router::State& state = Router::State::of(router);
  std::vector<RankedRoute> shortlist;
  shortlist.reserve(decision.candidates.size());
  for (const Candidate& candidate : decision.candidates)
    shortlist.push_back({route_index(state.info, candidate.route), candidate.probability});
  const CardMaker cards(state.examples, state.info.routes);
  return {cards, state.info.details, shortlist, {}, Conversation(request, state.recipe.harness_tags)};
}

bool JudgeQuestion::is_worth_asking() const {
  return std::ranges::any_of(choices_, [](const auto& choice) { return choice.has_value(); });
}

Ruling JudgeQuestion::read(const ChatReply& reply) const {
  const RouteChoice::Answer answer = choice_.read(reply.answer);
  if (answer.declined) return {{Outcome::kAbstained}, {}, reply.usage};
  if (!answer.route)
    return {{Outcome::kFailed, "the answer named no route of the shortlist"}, {}, reply.usage};
  const std::optional<JudgeChoice>& chosen = choices_[*answer.route];
  return {{chosen ? Outcome::kChose : Outcome::kGuarded}, chosen, reply.usage};
}

// The router's own verdict is at hand, and is better than a late one, so there are no retries.
Judge::Judge(const Router::State& state, const LlmEndpoint& endpoint)
    : state_(state), client_(endpoint, {.timeout = 5, .retries = 0}) {}

Ruling Judge::ask(const Conversation& conversation, std::span<const RankedRoute> ranked,
                  std::span<const Neighbour> nearest) {
  if (!cards_) cards_.emplace(state_.examples, state_.info.routes);
  const JudgeQuestion question(*cards_, state_.info.details,
                               ranked.first(std::min(ranked.size(), kJudgeShortlist)), nearest, conversation);
  if (!question.is_worth_asking()) return {{Outcome::kGuarded}};
  try {
    return question.read(client_.ask(question.chat()));
  } catch (const Error& error) {
    return {{Outcome::kFailed, error.what()}};
  }
}

}  // namespace turnout::routing
