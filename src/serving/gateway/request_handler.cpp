// A request is read, its pins are found, it is screened, its tools are filtered, and it is routed, perhaps
// judged, and relayed. Each step runs on whichever thread finished the one before.
#include <algorithm>

#include "base/number.h"
#include "serving/api/call.h"
#include "serving/gateway/context_steps.h"
#include "serving/gateway/failover.h"
#include "serving/gateway/gateway.h"
#include "serving/gateway/model_choice.h"
#include "serving/gateway/reports.h"
#include "serving/gateway/routers.h"
#include "serving/gateway/upstream/headers.h"
#include "serving/gateway/upstream_body.h"

namespace turnout::serving::gateway {
namespace {

using api::Refusal;

// Reading a body of these sizes takes the I/O thread, and so every stream, about a fifth of a millisecond.
// Handing it to another thread would add a tenth to its own time.
constexpr std::size_t kLargeBody = 128 << 10;
constexpr std::size_t kLargeScreenedBody = 16 << 10;

class RequestHandler : public std::enable_shared_from_this<RequestHandler>, RequestState {
 public:
  RequestHandler(Call& call, const Protocol& its_protocol, const Operation& its_operation)
      : RequestState{call.gateway.settings,
                     its_protocol,
                     its_operation,
                     snapshot_of(call.gateway.services, call.gateway.settings.router),
                     std::move(call.request),
                     call.key_name,
                     unique_id()},
        gateway_(call.gateway),
        slot_(gateway_.admit(request.caller)),
        caller_(caller_of(request)),
        respond_(call.respond),
        trace_(call.trace),
        span_(gateway_.services.tracer().start("route", tracing::Kind::kInternal, trace_)),
        is_dry_(is_dry_run(request)) {}

  void start() {
    const auto step = next(&RequestHandler::read);
    if (request.body.size() <= (settings.restrictions.empty() ? kLargeBody : kLargeScreenedBody))
      return step();
    gateway_.services.compute(caller_, Length::kLong, [step] {
      step();
      return false;
    });
  }

 private:
  // A callback that keeps this alive, runs a step, and answers for it if it throws.
  template <typename... Args>
  std::function<void(Args...)> next(void (RequestHandler::*step)(Args...)) {
    return [self = shared_from_this(), step](Args... arguments) {
      try {
        (*self.*step)(std::forward<Args>(arguments)...);
      } catch (const Refusal& refusal) {
        self->refuse(refusal);
      } catch (const std::exception& error) {
        self->refuse({502, "routing_failed", "", error.what()});
      }
    };
  }

  bool is_auto() const { return context.model == settings.auto_name; }
  bool is_shadowed() const {
    return settings.shadow && protocol.is_routed && operation.has_answer() && !is_dry_;
  }
  bool is_routed() const { return !context.leaves_model && (is_auto() || is_shadowed()); }
  bool seeks_cache() const { return is_routed() && cache_->sought(); }
  // Once a request has been relayed, what is left to do only serves the log, and outlasts the client.
  Caller caller() const { return is_relayed_ ? Caller{caller_.name, {}} : caller_; }

  void read() {
    const bool is_screened = !settings.restrictions.empty();
    const bool is_filtered =
        settings.tool_filter && operation.kind == Operation::Kind::kAnswer && !settings.shadow;
    // A conversation may be started with no body.
    if (operation.kind == Operation::Kind::kKeep && request.body.empty()) request.body = "{}";
    chat = read_chat_request(request.body, protocol, {.parts = is_screened, .tools = is_filtered});
    if (operation.has_id()) chat.held_conversation = request.path.at(2);
    if (is_screened) std::ranges::move(parts_of_head(request), std::back_inserter(chat.parts));
    reserve_memory_for(chat.parts, *request.memory);
    session = session_of(request, chat);
    cache_.emplace(settings, chat, key_name);
    if (!chat.tools.empty()) tools.emplace(*settings.tool_filter, chat, key_name, session);
    context = context_of(settings, *snapshot, protocol, operation, chat);
    if (protocol.is_routed && !context.leaves_model)
      apply_rules(settings, *snapshot, request, key_name, chat, context);
    session.alias = alias_of(request, chat, context);
    read_quality();
    // Unless it is screened, a request that names its model needs nothing of its session.
    affinity_.emplace(chat, key_name, is_routed() || is_screened ? session : Session());
    std::vector<Pins::Sought> sought = affinity_->sought();
    if (tools) sought.push_back(tools->sought());
    if (seeks_cache()) sought.push_back(*cache_->sought());
    gateway_.pins.find(sought, next(&RequestHandler::on_pins));
  }

  void read_quality() {
    const auto header = request.header("x-turnout-quality");
    if (!header || !is_routed()) return;
    const double quality = to_number<double>(*header).value_or(0);
    api::check_quality(*snapshot, quality, "X-Turnout-Quality");
    chat.conversation.quality = quality;
  }

  void on_pins(const Pins::Found& found) {
    affinity_->take(found, settings, *snapshot, context);
    if (context.affinity) context.current_route = known_route(settings, *snapshot, context.affinity->route);
    if (context.current_route != nullptr) chat.conversation.current_route = context.current_route->name;
    auto last = found.pins.rbegin();
    if (seeks_cache()) cache_->take(*last++);
    if (tools) tools->take(*last, found.may_be_stale);
    if (cache_->warm()) chat.conversation.extra_costs = cache_losses(settings, *snapshot, *cache_->warm());
    if (operation.has_answer() && !is_dry_)
      meter_ = std::make_shared<Meter>(gateway_.accounts, gateway_.pins, key_name, *cache_);
    gateway_.screen.inspect(std::move(chat.parts), context.confinement, false, caller_,
                            next(&RequestHandler::on_screened));
  }

  void on_screened(Findings found, std::exception_ptr failure) {
    if (failure) std::rethrow_exception(std::move(failure));
    findings = std::move(found);
    if (!settings.restrictions.empty()) {
      gateway_.screened.add({{"text", "new"}}, static_cast<double>(findings.new_bytes));
      gateway_.screened.add({{"text", "remembered"}}, static_cast<double>(findings.remembered_bytes));
    }
    confine();
    // From here on the request holds only its body, and the upstream's copy.
    request.memory->resize(2 * request.body.size());
    std::vector<RequestRoute> routes = tools ? tools->to_rank(context) : std::vector<RequestRoute>();
    if (routes.empty()) return route();
    const std::string& router = settings.tool_filter->router;
    std::shared_ptr<const Snapshot> ranker = snapshot_of(gateway_.services, router);
    // A reload may have brought in a router that would send the text away.
    if (ranker->router.info().method == kLlmMethod) return on_ranked({}, {}, nullptr);
    gateway_.services.route({router,
                             std::move(ranker),
                             {Request(chat.conversation.messages)},
                             {.top_k = settings.tool_filter->keep},
                             next(&RequestHandler::on_ranked),
                             true,
                             caller_,
                             std::move(routes)});
  }

  // NOLINTBEGIN(performance-unnecessary-value-param): RouteJob::done has these types
  void on_ranked(std::vector<Request> /*requests*/, std::vector<Decision> decisions,
                 std::exception_ptr /*failure*/) {
    tools->take(decisions.empty() ? nullptr : decisions.data());
    route();
  }
  // NOLINTEND(performance-unnecessary-value-param)

  void route() {
    if (is_shadowed() && chat.model != settings.auto_name && !chat.model.empty() && context.confinement == 0)
      relay(shadow_failover_list(settings, as_sent()));
    // A confined request is routed even if it names a model, so that the log can say what it matched.
    const bool is_wanted = is_routed() || (context.confinement != 0 && operation.has_answer());
    // An LLM router would see private text. It is refused at the start, but a reload may have brought one in.
    const bool may_ask =
        snapshot->router.info().method != kLlmMethod || (settings.restrictions.empty() && !is_dry_);
    if (!is_wanted || !may_ask) return dispatch();
    RouteJob job{settings.router,
                 snapshot,
                 {},
                 options_for(settings, *snapshot, context),
                 next(&RequestHandler::on_routed),
                 true,
                 caller()};
    job.requests.push_back(std::move(chat.conversation));
    gateway_.services.route(std::move(job));
  }

  void on_routed(std::vector<Request> requests, std::vector<Decision> decisions, std::exception_ptr failure) {
    if (failure) std::rethrow_exception(std::move(failure));
    chat.conversation = std::move(requests.at(0));
    decision = std::move(decisions.at(0));
    take_decision(settings, *snapshot, *decision, context);
    if (const std::optional<std::string> subject = subject_of(*decision))
      confine_if_restrictive(*details_of(*snapshot, *subject), decision->confidence);
    if (context.ruling.pick != nullptr) confine_if_restrictive(*context.route, 1);
    const bool is_free = !context.affinity || (context.has(Affinity::Kind::kSession) && context.is_new_turn);
    if (!is_auto() || !is_free || is_dry_ || !operation.has_answer() || context.has_unknown_past ||
        context.ruling.pick != nullptr || context.allowed || !gateway_.judge.hears(*decision, context))
      return dispatch();
    UpstreamRequest outgoing{
        .method = "", .path = "", .headers = request.headers, .targets = {}, .stop = caller_.stop};
    outgoing.trace = span_.context();
    outgoing.on_usage = [&accounts = gateway_.accounts, key = key_name, best = baseline()](
                            const Destination& judge, const Usage& usage) {
      accounts.add({judge, usage, judge, best, std::nullopt, true}, "(judge)", key, "");
    };
    gateway_.judge.ask(*snapshot, chat.conversation, *decision, std::move(outgoing),
                       next(&RequestHandler::on_judged));
  }

  void on_judged(std::optional<std::string> chosen) {
    context.is_judged = chosen.has_value();
    if (chosen) {
      context.route = details_of(*snapshot, *chosen);
      confine_if_restrictive(*context.route, 1);
    }
    judges_route = std::move(chosen);
    dispatch();
  }

  // Screening reads each text alone. A conversation as a whole can still lead to a restrictive route.
  void confine_if_restrictive(const RouteDetails& subject, float confidence) {
    const Confinement restrictions = restrictions_on(settings, subject);
    if (restrictions == 0) return;
    const Request read = what_was_read(*snapshot, chat.conversation, decision->basis);
    std::string text;
    for (const Message& message : read.messages) text.append(message.content).append("\n");
    const std::string fingerprint = screen::fingerprint_of(subject.name, text);
    if (gateway_.screen.cleared().now()->contains(fingerprint)) return;
    findings.add(settings, restrictions,
                 {"", "route", subject.name, "conversation", 0, 0, confidence, fingerprint});
    confine();
  }

  // The pins are written at once, since clients send a request for a title while the first is being answered.
  // A text that is only counted enters no conversation.
  void confine() {
    context.confinement |= findings.confinement;
    if (!is_relayed_ && !is_dry_ && operation.kind != Operation::Kind::kCount)
      affinity_->confine(gateway_.pins, findings.confinement);
  }

  // A conversation that is under way is not moved, nor is a request that says what quality it needs.
  bool may_explore() const {
    return settings.explore > 0 && context.chooses_models && is_auto() && !settings.shadow && !is_dry_ &&
           operation.has_answer() && !context.affinity && context.ruling.pick == nullptr && !cache_->warm() &&
           !chat.conversation.quality;
  }

  // Nothing is saved by keeping a request from a model that may not see it.
  std::optional<Destination> baseline() const {
    const std::optional<Destination> best = best_place(settings, *snapshot);
    return best && permits(settings, context.confinement, *best) ? best : std::nullopt;
  }

  void dispatch() {
    if (context.confinement != 0 && !is_dry_)
      gateway_.confined.add({{"route", names_of(settings, context.confinement)}});
    if (may_explore()) probability = explore(settings, context);
    if (is_shadowed() && !context.leaves_model) log_shadow();
    if (is_relayed_) return;
    std::vector<Target> targets =
        settings.shadow ? shadow_failover_list(settings, as_sent()) : failover_list(settings, context);
    is_dry_ ? respond_({.body = explanation(*this, targets, nullptr)}) : relay(std::move(targets));
  }

  void log_shadow() {
    RoutingContext as_if = context;
    as_if.model = settings.auto_name;
    // The conversation is tied to the model that it named, but would have been tied to the router's choice.
    as_if.items.clear();
    if (as_if.affinity && cache_->warm()) as_if.affinity->to = cache_->warm()->at;
    if (as_if.has(Affinity::Kind::kSealed) && !cache_->warm()) as_if.affinity.reset();
    try {
      log(failover_list(settings, std::move(as_if)).front());
    } catch (const Refusal& refusal) {
      log({{}, refusal.code});
    }
  }

  // The callbacks hold no more than they need: the reply may take minutes, and in shadow mode they run beside
  // the later steps.
  void relay(std::vector<Target> targets) {
    describe_decision(*this, targets.front(), span_);
    span_.end();
    if (tools) tools->note(gateway_.pins);
    const auto sent = std::make_shared<const RoutingContext>(as_sent());
    std::vector<std::pair<Target, BodyChanges>> changes;
    for (Target& target : targets) {
      changes.emplace_back(target, changes_for(*this, *sent, target));
      target.route = route_at(settings, *snapshot, context, target);
    }
    UpstreamRequest outgoing{"POST", upstream_path(operation, request), request.headers, std::move(targets)};
    outgoing.protocol = &protocol;
    outgoing.query = request.raw_query;
    outgoing.route = context.route != nullptr ? context.route->name : "";
    outgoing.stop = caller_.stop;
    outgoing.memory = request.memory;
    outgoing.trace = trace_;
    outgoing.is_inference = operation.has_answer();
    outgoing.conversation = chat.held_conversation.empty() ? session.id : chat.held_conversation;
    outgoing.body = [body = std::move(request.body), fields = std::move(chat.fields),
                     changes = std::move(changes)](const Target& target) {
      const auto is_its = [&](const auto& one) {
        return one.first.to == target.to && one.first.drops_unknown == target.drops_unknown;
      };
      return changed_body(body, fields, std::ranges::find_if(changes, is_its)->second);
    };
    outgoing.on_id = pin_ids();
    outgoing.encoded_bytes = chat.encoded_bytes;
    if (meter_) {
      outgoing.on_usage = [meter = meter_](const Destination& answered, const Usage& usage) {
        meter->note_reply(answered, usage);
      };
    }
    outgoing.answer = [self = shared_from_this(), sent, headers = decision_headers(*this)](
                          const Target& target, http::Response response) {
      if (response.status < 400 && self->operation.has_answer())
        self->affinity_->note_answer(self->gateway_.pins, self->settings, *sent, target);
      if (!self->is_shadowed()) self->log(target);
      response.headers.insert(response.headers.end(), headers.begin(), headers.end());
      response.headers.emplace_back("X-Turnout-Upstream", percent_encoded(target.to.upstream));
      response.headers.emplace_back("X-Turnout-Model", percent_encoded(target.to.model));
      response.headers.emplace_back("X-Turnout-Reason", target.reason);
      self->respond_(std::move(response));
    };
    is_relayed_ = true;
    gateway_.relay.send(std::move(outgoing));
  }

  // Whatever a later request can name is pinned to the place that made it.
  decltype(UpstreamRequest::on_id) pin_ids() const {
    return
        [&pins = gateway_.pins, &protocol = protocol, slot = slot_, turn_key = affinity_->turn_key(),
         confinement = context.confinement, is_stored = chat.is_stored || chat.is_polled,
         is_keep = operation.kind == Operation::Kind::kKeep, has_id = operation.has_id(),
         filter = chat.is_stored ? tools : std::nullopt](const Target& target, const ReplyReader::Id& found) {
          using Kind = ReplyReader::Id::Kind;
          const Placement placement{target.to, target.route, confinement};
          if (is_keep) {
            if (has_id || found.kind != Kind::kReply) return;
            pins.confine(conversation_key(found.text), confinement);
            return pins.put(conversation_key(found.text), {{target.to.upstream, ""}});
          }
          if (found.kind == Kind::kCall) pins.put(call_key(turn_key, found.text), placement);
          if (found.kind == Kind::kItem || (found.kind == Kind::kCall && protocol.stores_replies))
            pins.put(item_key(item_hash(found.text)), placement);
          if (found.kind != Kind::kReply || !is_stored) return;
          pins.put(response_key(found.text), placement);
          if (filter) filter->note_stored_reply(pins, found.text);
        };
  }

  // `target` is where the request went, or in shadow mode would have gone. A refusal has no upstream.
  void log(const Target& target) {
    if (!meter_) return;
    const Retention& retention = gateway_.services.retention();
    if (decision && retention.logs)
      gateway_.services.decision_log().add(logged_decision(*this, target, retention));
    const bool is_chosen = is_routed() && !target.to.upstream.empty();
    // What an outage or a lot saves is not the router's doing.
    const bool is_compared = target.reason != "failover" && target.reason != "explore";
    meter_->note_choice({decision ? id : "", context.route != nullptr ? context.route->name : "",
                         is_chosen ? std::optional(target.to) : std::nullopt,
                         is_compared ? baseline() : std::nullopt, is_private()});
  }

  void refuse(const Refusal& refusal) {
    if (is_relayed_) return;
    describe_decision(*this, {{}, refusal.code}, span_);
    span_.end();
    if (is_dry_ && affinity_) return respond_({.body = explanation(*this, {}, &refusal)});
    gateway_.refusals.add({{"code", refusal.code}});
    if (!is_shadowed()) log({{}, refusal.code});
    http::Response response = refusal.response(protocol.conventions.error);
    std::ranges::move(decision_headers(*this), std::back_inserter(response.headers));
    respond_(std::move(response));
  }

  Gateway& gateway_;
  const std::shared_ptr<void> slot_;
  const Caller caller_;
  const http::Respond respond_;
  const tracing::Context trace_;
  tracing::Span span_;  // of the decision
  const bool is_dry_;

  std::optional<SessionAffinity> affinity_;
  std::optional<PromptCache> cache_;
  std::shared_ptr<Meter> meter_;  // only for what has a price
  bool is_relayed_ = false;
};

}  // namespace

void handle_request(Call& call, const Protocol& protocol, const Operation& operation) {
  std::make_shared<RequestHandler>(call, protocol, operation)->start();
}

}  // namespace turnout::serving::gateway
