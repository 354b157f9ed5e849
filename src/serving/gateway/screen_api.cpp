// The admins' endpoints under /v1/screen.
#include "base/date.h"
#include "base/json.h"
#include "serving/api/body.h"
#include "serving/gateway/gateway.h"
#include "serving/gateway/protocols/chat_request.h"

namespace turnout::serving::gateway {
namespace {

using api::Refusal;

// Answers with what `work` returns or throws, off the I/O thread.
void answer_later(const Call& call, std::function<Json()> work) {
  const bool is_queued = call.gateway.services.run_urgent(
      [respond = call.respond, work = std::move(work)] {
        try {
          respond({.body = dump_json(work())});
        } catch (const Refusal& refusal) {
          respond(refusal.response());
        } catch (const std::exception& error) {
          respond(http::error_response(503, "store_unavailable", error.what()));
        }
      },
      call.request.caller);
  if (!is_queued) throw Refusal(429, "overloaded", "", "too many changes are waiting; try again");
}

}  // namespace

void screen_request(Call& call) {
  Gateway& gateway = call.gateway;
  const http::Respond& respond = call.respond;
  if (gateway.settings.restrictions.empty())
    throw Refusal(404, "not_found", "", "the gateway has no restrictive route; add one to its configuration");
  const Caller caller = caller_of(call.request);
  const auto held = std::make_shared<std::pair<http::Request, std::shared_ptr<void>>>(
      std::move(call.request), gateway.admit(caller.name));
  const auto answer = [&gateway, respond, held](const Findings& findings, const std::exception_ptr& failure) {
    respond(failure ? http::error_response(500, "internal_error", "the text could not be screened")
                    : http::Response{.body = to_json(gateway.settings, findings)});
  };
  gateway.services.compute(caller, Length::kLong, [&gateway, caller, held, respond, answer] {
    try {
      api::Body body(held->first.body);
      body.allow_only({"text"});
      std::vector<screen::Part> parts = parts_to_screen(body.required_string("text"));
      reserve_memory_for(parts, *held->first.memory);
      gateway.screen.inspect(std::move(parts), 0, true, caller, answer);
    } catch (const Refusal& refusal) {
      respond(refusal.response());
    }
    return false;
  });
}

void list_cleared(const Call& call) {
  Gateway& gateway = call.gateway;
  OrderedJson items = OrderedJson::array();
  const auto list = gateway.screen.cleared().now();
  for (const auto& [fingerprint, one] : *list)
    items.push_back({{"fingerprint", fingerprint}, {"time", format_time(one.time)}, {"key", one.key}});
  OrderedJson restrictions = OrderedJson::array();
  for (const Restriction& restriction : gateway.settings.restrictions)
    restrictions.push_back(restriction.rule.route);
  call.respond({.body = dump_json(OrderedJson{{"router", gateway.settings.router},
                                              {"restrictions", std::move(restrictions)},
                                              {"cleared", std::move(items)}})});
}

void clear_matches(const Call& call) {
  answer_later(call, [call] {
    api::Body body(call.request.body);
    body.allow_only({"fingerprints"});
    const std::vector<std::string> fingerprints =
        body.strings("fingerprints", screen::Screening::kMaxMatches);
    if (fingerprints.empty() || !std::ranges::all_of(fingerprints, screen::is_fingerprint))
      api::refuse("fingerprints",
                  "must list the 'fingerprint' of each match, as a decision or /v1/screen shows it");
    return Json{{"cleared", call.gateway.screen.cleared().add(fingerprints, call.key_name)}};
  });
}

void restore_match(const Call& call) {
  answer_later(call, [&gateway = call.gateway, fingerprint = call.request.path.at(3)] {
    if (gateway.screen.cleared().remove(fingerprint) == 0)
      throw Refusal(404, "not_found", "fingerprint", "fingerprint: no such match is cleared");
    return Json{{"restored", 1}};
  });
}

}  // namespace turnout::serving::gateway
