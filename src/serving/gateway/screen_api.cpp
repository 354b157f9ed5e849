#include "serving/gateway/screen_api.h"

#include "base/date.h"
#include "base/json.h"
#include "serving/api/body.h"
#include "serving/gateway/chat_request.h"

namespace turnout::serving::gateway {
namespace {

using api::Refusal;

// Answers with what `work` returns or throws, off the I/O thread.
void answer_later(Gateway& gateway, const http::Request& request, const http::Respond& respond,
                  std::function<Json()> work) {
  const bool is_queued = gateway.services.run_urgent(
      [respond, work = std::move(work)] {
        try {
          respond({.body = dump_json(work())});
        } catch (const Refusal& refusal) {
          respond(refusal.response());
        } catch (const std::exception& error) {
          respond(http::error_response(503, "store_unavailable", error.what()));
        }
      },
      request.caller);
  if (!is_queued) throw Refusal(429, "overloaded", "", "too many changes are waiting; try again");
}

}  // namespace

std::vector<screen::Part> parts_to_screen(std::string_view text) {
  const auto has = [&](std::string_view key) {
    return text.find(fmt::format("\"{}\"", key)) != std::string_view::npos;
  };
  for (const Protocol* protocol : protocols()) {
    if (trim(text).starts_with('{') && has("model") && has(protocol->turns_field))
      return read_chat_request(text, *protocol, true).parts;
  }
  if (text.size() > kMaxReadBytes) return {{.place = "text", .unread = screen::Check::kTooLong}};
  return {{"text", repair_utf8(text), screen::Part::Kind::kMessage}};
}

void screen_request(Gateway& gateway, http::Request request, const Author& /*author*/,
                    const http::Respond& respond) {
  if (gateway.settings.restrictions.empty())
    throw Refusal(404, "not_found", "", "the gateway has no restrictive route; add one to its configuration");
  const Caller caller = caller_of(request);
  const auto held = std::make_shared<std::pair<http::Request, std::shared_ptr<void>>>(
      std::move(request), gateway.admit(caller.name));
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

void list_cleared(Gateway& gateway, const http::Request& /*request*/, const Author& /*author*/,
                  const http::Respond& respond) {
  OrderedJson items = OrderedJson::array();
  const auto list = gateway.screen.cleared().now();
  for (const auto& [fingerprint, one] : *list)
    items.push_back({{"fingerprint", fingerprint}, {"time", format_time(one.time)}, {"key", one.key}});
  OrderedJson restrictions = OrderedJson::array();
  for (const Restriction& restriction : gateway.settings.restrictions)
    restrictions.push_back(restriction.rule.route);
  respond({.body = dump_json(OrderedJson{{"router", gateway.settings.router},
                                         {"restrictions", std::move(restrictions)},
                                         {"cleared", std::move(items)}})});
}

void clear_matches(Gateway& gateway, const http::Request& request, const Author& author,
                   const http::Respond& respond) {
  answer_later(gateway, request, respond, [&gateway, request, key = author.key] {
    api::Body body(request.body);
    body.allow_only({"fingerprints"});
    const std::vector<std::string> fingerprints =
        body.strings("fingerprints", screen::Screening::kMaxMatches);
    if (fingerprints.empty() || !std::ranges::all_of(fingerprints, screen::is_fingerprint))
      api::refuse("fingerprints",
                  "must list the 'fingerprint' of each match, as a decision or /v1/screen shows it");
    return Json{{"cleared", gateway.screen.cleared().add(fingerprints, key)}};
  });
}

void restore_match(Gateway& gateway, const http::Request& request, const Author& /*author*/,
                   const http::Respond& respond) {
  answer_later(gateway, request, respond, [&gateway, fingerprint = request.path.at(3)] {
    if (gateway.screen.cleared().remove(fingerprint) == 0)
      throw Refusal(404, "not_found", "fingerprint", "fingerprint: no such match is cleared");
    return Json{{"restored", 1}};
  });
}

}  // namespace turnout::serving::gateway
