#include "serving/gateway/judge.h"

#include "routing/router/judge.h"
#include "serving/gateway/places.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {

struct Judge::Hearing {
  Router router;
  routing::JudgeQuestion question;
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
  if (decision.tokens == 0 || decision.candidates.empty() || decision.excluded || unwanted_route(decision))
    return false;
  return decision.verdict == Verdict::kAmbiguous ||
         (decision.verdict == Verdict::kOutOfScope && settings_.judge->hears_out_of_scope);
}

void Judge::ask(const Snapshot& snapshot, const Request& request, const Decision& decision,
                UpstreamRequest outgoing, Done done) {
  auto question = routing::JudgeQuestion::about(snapshot.router, request, decision);
  if (!question.is_worth_asking()) return done(std::nullopt);
  outgoing.method = "POST";
  outgoing.path = "/chat/completions";
  outgoing.targets = {{settings_.judge->at, "judge"}};
  outgoing.route = "(judge)";
  outgoing.is_inference = true;
  outgoing.timeout = settings_.judge->timeout;
  outgoing.headers.erase("idempotency-key");  // it is the request's, which comes next
  send(std::make_shared<const Hearing>(snapshot.router, std::move(question), std::move(outgoing),
                                       std::move(done)),
       routing::ChatExchange(dialect_));
}

void Judge::send(const std::shared_ptr<const Hearing>& hearing, const routing::ChatExchange& so_far) {
  using Step = routing::ChatExchange::Step;
  UpstreamRequest outgoing = hearing->outgoing;
  outgoing.body = [hearing, dialect = so_far.dialect()](const Target& target) {
    return chat_body(hearing->question.chat(), target.to.model, dialect);
  };
  outgoing.answer = [this, hearing, so_far](const Target& /*target*/, const http::Response& response) {
    routing::ChatExchange exchange = so_far;
    const Step step = exchange.receive(response.status, response.body);
    if (step == Step::kSendAgain) return send(hearing, exchange);
    if (step == Step::kFailed) return hearing->done(std::nullopt);
    dialect_ = exchange.dialect();
    const std::optional<routing::JudgeChoice> chosen = hearing->question.read(exchange.reply()).chosen;
    hearing->done(chosen ? std::optional(hearing->router.info().routes[chosen->route]) : std::nullopt);
  };
  relay_.send(std::move(outgoing));
}

}  // namespace turnout::serving::gateway
