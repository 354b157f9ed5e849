// A request is read, its pins are found, it is screened, routed, perhaps judged, and relayed. Each step runs
// on whichever thread finished the one before.
#include <algorithm>

#include "base/json.h"
#include "base/number.h"
#include "serving/api/call.h"
#include "serving/gateway/affinity.h"
#include "serving/gateway/gateway.h"
#include "serving/gateway/headers.h"
#include "serving/gateway/model_choice.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {
namespace {

using api::Refusal;

// Reading a body of this size takes the I/O thread, and so every stream, about a tenth of a millisecond.
constexpr std::size_t kLargeBody = 16 << 10;

class RequestHandler : public std::enable_shared_from_this<RequestHandler> {
 public:
  RequestHandler(Call& call, const Protocol& protocol)
      : gateway_(call.gateway),
        settings_(gateway_.settings),
        slot_(gateway_.admit(call.request.caller)),
        protocol_(protocol),
        caller_(caller_of(call.request)),
        request_(std::move(call.request)),
        key_name_(call.key_name),
        respond_(call.respond),
        snapshot_(snapshot_of(gateway_.services, settings_.router)) {}

  void start() {
    const auto step = next(&RequestHandler::read);
    if (request_.body.size() <= kLargeBody) return step();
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

  bool is_auto() const { return chat_.model == settings_.auto_name; }
  bool is_routed() const { return is_auto() || settings_.shadow; }
  bool seeks_cache() const { return is_routed() && cache_->sought(); }
  // Once a request has been relayed, what is left to do only serves the log, and outlasts the client.
  Caller caller() const { return is_relayed_ ? Caller{caller_.name, {}} : caller_; }

  void read() {
    chat_ = read_chat_request(request_.body, protocol_, !settings_.restrictions.empty());
    if (!settings_.restrictions.empty())
      std::ranges::move(parts_of_head(request_), std::back_inserter(chat_.parts));
    reserve_memory_for(chat_.parts, *request_.memory);
    cache_.emplace(settings_, chat_, key_name_);
    keep_what_routes(*snapshot_, chat_.conversation);
    read_quality();
    context_ = {.model = chat_.model,
                .has_images = chat_.has_images,
                .has_tools = chat_.has_tools,
                .redirection = chat_.redirection};
    note_models(settings_, *snapshot_, context_);
    affinity_.emplace(chat_, key_name_, request_.header("x-turnout-conversation").value_or(""));
    std::vector<Pins::Sought> sought = affinity_->sought();
    if (seeks_cache()) sought.push_back(*cache_->sought());
    gateway_.pins.find(sought, next(&RequestHandler::on_pins));
  }

  void read_quality() {
    const auto header = request_.header("x-turnout-quality");
    if (!header || !is_routed()) return;
    const double quality = to_number<double>(*header).value_or(0);
    api::check_quality(*snapshot_, quality, "X-Turnout-Quality");
    chat_.conversation.quality = quality;
  }

  void on_pins(const Pins::Found& found) {
    chat_.conversation.current_route = affinity_->take(found, *snapshot_, context_);
    was_confined_ =
        context_.confinement != 0 || (context_.has_unknown_past && !settings_.restrictions.empty());
    if (seeks_cache()) cache_->take(found.pins.back());
    if (cache_->warm()) chat_.conversation.extra_costs = cache_losses(settings_, *snapshot_, *cache_->warm());
    meter_ = std::make_shared<Meter>(gateway_.accounts, gateway_.pins, key_name_, *cache_);
    gateway_.screen.inspect(std::move(chat_.parts), context_.confinement, false, caller_,
                            next(&RequestHandler::on_screened));
  }

  void on_screened(Findings findings, std::exception_ptr failure) {
    if (failure) std::rethrow_exception(std::move(failure));
    findings_ = std::move(findings);
    confine();
    // From here on the request holds only its body, and the upstream's copy.
    request_.memory->resize(2 * request_.body.size());
    if (!is_auto() && context_.confinement == 0) {
      if (!settings_.shadow) return dispatch();
      relay(shadow_failover_list(settings_, context_));
    }
    // An LLM router would see private text. It is refused at the start, but a reload may have brought one in.
    if (!settings_.restrictions.empty() && snapshot_->router.info().method == kLlmMethod) return dispatch();
    RouteJob job{settings_.router,
                 snapshot_,
                 {},
                 options_for(settings_, *snapshot_, context_),
                 next(&RequestHandler::on_routed),
                 true,
                 caller()};
    job.requests.push_back(std::move(chat_.conversation));
    gateway_.services.route(std::move(job));
  }

  void on_routed(std::vector<Request> requests, std::vector<Decision> decisions, std::exception_ptr failure) {
    if (failure) std::rethrow_exception(std::move(failure));
    chat_.conversation = std::move(requests.at(0));
    decision_ = std::move(decisions.at(0));
    if (decision_->route) context_.route = details_of(*snapshot_, *decision_->route);
    if (const std::optional<std::string> subject = subject_of(*decision_))
      confine_if_restrictive(*subject, decision_->confidence);
    for (const Candidate& candidate : decision_->candidates) {
      if (candidate.route != unwanted_route(*decision_))
        context_.candidates.push_back(details_of(*snapshot_, candidate.route));
    }
    if (!is_auto() || context_.affinity || context_.has_unknown_past ||
        !gateway_.judge.hears(*decision_, context_))
      return dispatch();
    UpstreamRequest outgoing{
        .method = "", .path = "", .headers = request_.headers, .targets = {}, .stop = caller_.stop};
    outgoing.on_usage = [&accounts = gateway_.accounts, key = key_name_, best = baseline()](
                            const Destination& judge, const Usage& usage) {
      accounts.add({judge, usage, judge, best, std::nullopt, true}, "(judge)", key, "");
    };
    gateway_.judge.ask(*snapshot_, chat_.conversation, *decision_, std::move(outgoing),
                       next(&RequestHandler::on_judged));
  }

  void on_judged(std::optional<std::string> route) {
    context_.is_judged = route.has_value();
    if (route) {
      context_.route = details_of(*snapshot_, *route);
      confine_if_restrictive(*route, 1);
    }
    dispatch();
  }

  // Screening reads each text alone. A conversation as a whole can still lead to a restrictive route.
  void confine_if_restrictive(const std::string& route, float confidence) {
    const Confinement restrictions = restrictions_on(settings_, *details_of(*snapshot_, route));
    if (restrictions == 0) return;
    const Request read = what_was_read(*snapshot_, chat_.conversation, decision_->basis);
    std::string text;
    for (const Message& message : read.messages) text.append(message.content).append("\n");
    const std::string fingerprint = screen::fingerprint_of(route, text);
    if (gateway_.screen.cleared().now()->contains(fingerprint)) return;
    findings_.add(settings_, restrictions,
                  {"", "route", route, "conversation", 0, 0, confidence, fingerprint});
    confine();
  }

  // The pins are written at once, since clients send a request for a title while the first is being answered.
  void confine() {
    context_.confinement |= findings_.confinement;
    if (!is_relayed_) affinity_->confine(gateway_.pins, findings_.confinement);
  }

  // A conversation that is under way is not moved, nor is a request that says what quality it needs.
  bool may_explore() const {
    return settings_.explore > 0 && context_.chooses_models && is_auto() && !settings_.shadow &&
           !context_.affinity && !cache_->warm() && !chat_.conversation.quality;
  }

  // Nothing is saved by keeping a request from a model that may not see it.
  std::optional<Destination> baseline() const {
    const std::optional<Destination> best = best_place(settings_, *snapshot_);
    return best && permits(settings_, context_.confinement, *best) ? best : std::nullopt;
  }

  // A header's pin must not overrule the dial. That of a confined conversation holds all the same.
  RoutingContext without_cheaper_pin(RoutingContext context) const {
    if (decision_ && !was_confined_ && is_pinned_below_choice(settings_, *snapshot_, context, *decision_))
      context.affinity.reset();
    return context;
  }

  void dispatch() {
    if (context_.confinement != 0)
      gateway_.confined.add({{"route", names_of(settings_, context_.confinement)}});
    if (may_explore()) probability_ = explore(settings_, context_);
    if (!settings_.shadow) return relay(failover_list(settings_, without_cheaper_pin(context_)));
    RoutingContext as_if = context_;
    as_if.model = settings_.auto_name;
    // The conversation is tied to the model that it named, but would have been tied to the router's choice.
    if (as_if.affinity && cache_->warm()) as_if.affinity->second = cache_->warm()->at;
    try {
      log(failover_list(settings_, without_cheaper_pin(std::move(as_if))).front());
    } catch (const Refusal& refusal) {
      log({{}, refusal.code});
    }
    if (!is_relayed_) relay(shadow_failover_list(settings_, context_));
  }

  // The callbacks hold no more than they need: the reply may take minutes, and in shadow mode they run beside
  // the later steps.
  void relay(std::vector<Target> targets) {
    const Placement known{{}, context_.route != nullptr ? context_.route->name : "", context_.confinement};
    UpstreamRequest outgoing{"POST", protocol_.path, request_.headers, std::move(targets)};
    outgoing.protocol = &protocol_;
    outgoing.query = request_.raw_query;
    outgoing.route = known.route;
    outgoing.stop = caller_.stop;
    outgoing.memory = request_.memory;
    outgoing.body = [body = std::move(request_.body), model = chat_.model, at = chat_.model_at,
                     bytes = chat_.model_bytes](const Target& target) {
      if (target.to.model == model) return body;
      return std::string(body, 0, at).append(dump_json(Json(target.to.model))).append(body, at + bytes);
    };
    outgoing.on_id = affinity_->note_ids(gateway_.pins, known, slot_);
    outgoing.encoded_bytes = chat_.encoded_bytes;
    outgoing.on_usage = [meter = meter_](const Destination& answered, const Usage& usage) {
      meter->note_reply(answered, usage);
    };
    outgoing.answer = [self = shared_from_this(), known, headers = decision_headers()](
                          const Target& target, http::Response response) {
      const RouteDetails* model = model_at(self->settings_, *self->snapshot_, target.to, known.route);
      if (response.status < 400) {
        self->affinity_->note_answer(self->gateway_.pins, target,
                                     model != nullptr ? model->name : known.route, self->is_auto());
      }
      if (!self->settings_.shadow) self->log(target);
      response.headers.insert(response.headers.end(), headers.begin(), headers.end());
      response.headers.emplace_back("X-Turnout-Upstream", percent_encoded(target.to.upstream));
      response.headers.emplace_back("X-Turnout-Model", percent_encoded(target.to.model));
      response.headers.emplace_back("X-Turnout-Reason", target.reason);
      self->respond_(std::move(response));
    };
    is_relayed_ = true;
    gateway_.relay.send(std::move(outgoing));
  }

  HeaderLines decision_headers() const {
    HeaderLines lines;
    if (settings_.shadow) lines.emplace_back("X-Turnout-Shadow", "true");
    if (decision_ || settings_.shadow) lines.emplace_back("X-Turnout-Decision", id_);
    if (context_.confinement != 0)
      lines.emplace_back("X-Turnout-Confined", percent_encoded(names_of(settings_, context_.confinement)));
    if (context_.route != nullptr)
      lines.emplace_back("X-Turnout-Route", percent_encoded(context_.route->name));
    if (!decision_) return lines;
    lines.emplace_back("X-Turnout-Verdict", to_string(decision_->verdict));
    lines.emplace_back("X-Turnout-Certainty", fmt::format("{:.3f}", decision_->certainty));
    lines.emplace_back("X-Turnout-Confidence", fmt::format("{:.3f}", decision_->confidence));
    if (decision_->declined) lines.emplace_back("X-Turnout-Declined", percent_encoded(*decision_->declined));
    return lines;
  }

  // `target` is where the request went, or in shadow mode would have gone. A refusal has no upstream.
  void log(const Target& target) {
    if (decision_ && gateway_.services.retention().logs) log_decision(target);
    if (!meter_) return;
    const bool is_chosen = is_routed() && !target.to.upstream.empty();
    // What an outage or a lot saves is not the router's doing.
    const bool is_compared = target.reason != "failover" && target.reason != "explore";
    meter_->note_choice({decision_ ? id_ : "", context_.route != nullptr ? context_.route->name : "",
                         is_chosen ? std::optional(target.to) : std::nullopt,
                         is_compared ? baseline() : std::nullopt,
                         context_.confinement != 0 || context_.has_unknown_past});
  }

  void log_decision(const Target& target) {
    // Neither a stand-in nor a conversation's own model was drawn.
    const bool was_drawn = context_.chooses_models && !settings_.shadow &&
                           target.reason == (context_.explored != nullptr ? "explore" : "route");
    const bool is_asked_for = settings_.logs_texts || gateway_.services.retention().texts == KeptTexts::kAll;
    std::optional<Request> kept;
    if (is_asked_for && context_.confinement == 0 && !context_.has_unknown_past)
      kept = what_was_read(*snapshot_, chat_.conversation, decision_->basis);
    Findings findings = findings_;
    if (context_.has_unknown_past)
      findings.add(settings_, ~Confinement{0}, {"", "conversation", "", "", 0, 0, 1, ""});
    gateway_.services.decision_log().add(
        {.id = id_,
         .request_id =
             percent_encoded(request_.header("x-request-id").value_or("").substr(0, kRequestIdBytes)),
         .time = record_time(),
         .router = settings_.router,
         .version = snapshot_->version,
         .request = std::move(kept),
         .route = context_.route != nullptr ? std::optional(context_.route->name) : std::nullopt,
         .verdict = context_.is_judged ? Verdict::kRouted : decision_->verdict,
         .confidence = decision_->confidence,
         .in_scope = decision_->in_scope,
         .candidates = decision_->candidates,
         .gateway = Relayed{target.to.upstream, target.to.model, target.reason, settings_.shadow,
                            findings.for_log(), was_drawn ? std::optional(probability_) : std::nullopt},
         .certainty = decision_->certainty,
         .declined = decision_->declined,
         .doubt = context_.is_judged ? std::nullopt : decision_->doubt,
         .sampled_fit =
             is_drawn(gateway_.services.retention()) ? std::optional(snapshot_->fit) : std::nullopt});
  }

  void refuse(const Refusal& refusal) {
    if (is_relayed_) return;
    gateway_.refusals.add({{"code", refusal.code}});
    if (!settings_.shadow) log({{}, refusal.code});
    http::Response response = refusal.response(protocol_.conventions.error);
    std::ranges::move(decision_headers(), std::back_inserter(response.headers));
    respond_(std::move(response));
  }

  Gateway& gateway_;
  const Settings& settings_;
  const std::shared_ptr<void> slot_;
  const Protocol& protocol_;
  const Caller caller_;
  http::Request request_;
  const std::string key_name_;
  const http::Respond respond_;
  const std::shared_ptr<const Snapshot> snapshot_;
  const std::string id_ = unique_id();

  ChatRequest chat_;
  std::optional<SessionAffinity> affinity_;
  std::optional<PromptCache> cache_;
  std::shared_ptr<Meter> meter_;
  Findings findings_;
  RoutingContext context_;
  std::optional<Decision> decision_;
  double probability_ = 1;
  bool was_confined_ = false;  // by an earlier request of its conversation
  bool is_relayed_ = false;
};

}  // namespace

void handle_request(Call& call, const Protocol& protocol) {
  std::make_shared<RequestHandler>(call, protocol)->start();
}

}  // namespace turnout::serving::gateway
