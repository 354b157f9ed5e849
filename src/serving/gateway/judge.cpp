#include "serving/gateway/judge.h"

#include "routing/llm/route_choice.h"
#include "routing/router/llm_cards.h"
#include "routing/router/view.h"
#include "routing/text/follow_ups.h"

namespace turnout::serving::gateway {

struct Judge::Question {
  routing::RouteChoice choice;
  routing::Chat chat;
  std::vector<std::optional<std::string>> routes;  // none for one that demands the router's own confidence
  UpstreamRequest outgoing;
  Done done;
};

bool Judge::hears(const Decision& decision, const RoutingContext& context) const {
  // It is shown each candidate's examples, and has the text before it can say that the text is private.
  Confinement confinement = context.confinement;
  for (const RouteDetails* candidate : context.candidates)
    confinement |= restrictions_on(settings_, *candidate);
  if (!settings_.judge || settings_.shadow || !permits(settings_, confinement, settings_.judge->at))
    return false;
  if (decision.tokens == 0 || decision.candidates.empty() || decision.excluded) return false;
  return decision.verdict == Verdict::kAmbiguous ||
         (decision.verdict == Verdict::kOutOfScope && settings_.judge->hears_out_of_scope);
}

void Judge::ask(const Snapshot& snapshot, const Request& request, const Decision& decision,
                UpstreamRequest outgoing, Done done) {
  const routing::CardMaker maker(routing::examples_of(snapshot.router), snapshot.router.info().routes);
  std::vector<routing::RouteCard> cards;
  std::vector<std::optional<std::string>> routes;
  for (const Candidate& candidate : decision.candidates) {
    const std::size_t route = std::ranges::lower_bound(snapshot.router.info().routes, candidate.route) -
                              snapshot.router.info().routes.begin();
    cards.push_back(maker.card(route));
    const bool is_guarded = snapshot.router.info().details[route].min_confidence.value_or(0) > 0;
    routes.push_back(is_guarded ? std::nullopt : std::optional(candidate.route));
  }
  const routing::RouteChoice choice(cards);
  outgoing.method = "POST";
  outgoing.path = "/chat/completions";
  outgoing.targets = {{settings_.judge->at, "judge"}};
  outgoing.route = "(judge)";
  outgoing.timeout = settings_.judge->timeout;
  outgoing.headers.erase("idempotency-key");  // it is the request's, which comes next
  const routing::Chat chat = choice.chat(routing::with_its_context(
      routing::Conversation(request, routing::recipe_of(snapshot.router).harness_tags)));
  send(
      std::make_shared<const Question>(choice, chat, std::move(routes), std::move(outgoing), std::move(done)),
      thinks_, is_strict_);
}

// Each further round turns on a switch of the dialect, so there are three at most.
void Judge::send(const std::shared_ptr<const Question>& question, bool thinks, bool is_strict) {
  UpstreamRequest outgoing = question->outgoing;
  outgoing.body = [=](const Target& target) {
    return chat_body(question->chat, target.to.model, {thinks, is_strict});
  };
  outgoing.answer = [=, this](const Target& /*target*/, const http::Response& response) {
    if (response.status == 400 && !is_strict &&
        routing::read_chat_refusal(response.body).wants_strict_dialect)
      return send(question, thinks, true);
    const std::optional<routing::ChatReply> reply =
        response.status == 200 ? routing::read_chat_reply(response.body) : std::nullopt;
    if (!reply) return question->done(std::nullopt);
    if (reply->cut_off && reply->answer.empty() && !thinks) return send(question, true, is_strict);
    thinks_ = thinks;
    is_strict_ = is_strict;
    const std::optional<std::size_t> chosen = question->choice.read(reply->answer).route;
    question->done(chosen ? question->routes[*chosen] : std::nullopt);
  };
  relay_.send(std::move(outgoing));
}

}  // namespace turnout::serving::gateway
