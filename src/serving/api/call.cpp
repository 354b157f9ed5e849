#include "serving/api/call.h"

#include <algorithm>

#include "base/date.h"
#include "base/number.h"
#include "base/utf8.h"

namespace turnout::serving::api {
namespace {

std::int64_t whole_number(std::string_view text, std::string_view name, std::int64_t min, std::int64_t max) {
  const std::optional<std::int64_t> number = to_number<std::int64_t>(text);
  if (!number || *number < min || *number > max)
    refuse(name, "is '{}'; make it a whole number from {} to {}", excerpt(text), min, max);
  return *number;
}

}  // namespace

void Call::allow_only(Names names) const {
  for (const auto& [name, value] : request.query) {
    if (name != "router" && std::ranges::find(names, name) == names.end())
      refuse(excerpt(name), "is not a parameter of this call; /openapi.json lists them");
  }
}

std::optional<std::string> Call::query(const std::string& name) const {
  const auto found = request.query.find(name);
  return found == request.query.end() ? std::nullopt : std::optional(found->second);
}

std::int64_t Call::integer(const std::string& name, std::int64_t min, std::int64_t max,
                           std::int64_t otherwise) const {
  const std::optional<std::string> text = query(name);
  return text ? whole_number(*text, name, min, max) : otherwise;
}

bool Call::flag(const std::string& name) const {
  const std::string text = query(name).value_or("false");
  if (text != "true" && text != "false") refuse(name, "is '{}'; make it true or false", excerpt(text));
  return text == "true";
}

std::size_t Call::limit() const {
  return static_cast<std::size_t>(integer("limit", 1, 1000, 100));
}

std::int64_t Call::path_number(std::string_view name) const {
  return whole_number(path_parameter(), name, 0, INT64_MAX);
}

std::optional<std::string> Call::router_name(Body& body) const {
  std::optional<std::string> in_body = body.string("router");
  return in_body ? in_body : query("router");
}

LiveRouter* Call::find_router(std::string_view name) const {
  for (const auto& live : services.routers()) {
    if (live->options().name == name) return live.get();
  }
  return nullptr;
}

LiveRouter& Call::router_named(const std::optional<std::string>& name) const {
  LiveRouter* const live = name ? find_router(*name) : services.routers().front().get();
  if (live == nullptr)
    not_found("router_not_found", "router", "there is none named '{}'; /v1/routers lists them",
              excerpt(name.value_or("")));
  if (catches_up) live->catch_up();
  return *live;
}

LiveRouter& Call::router(Body& body, Names fields) const {
  allow_only({});
  body.allow_only(fields);
  return router_named(router_name(body));
}

LiveRouter& Call::router_alone() const {
  Body body(request.body);
  return router(body, {});
}

std::optional<std::int64_t> parse_time(const std::optional<std::string>& text, std::string_view param) {
  if (!text) return std::nullopt;
  if (const auto time = parse_rfc3339(*text)) return time;
  refuse(param, "'{}' is not a time; write 2026-03-01T09:30:00Z or 2026-03-01", excerpt(*text));
}

void check_quality(const Snapshot& snapshot, double quality, std::string_view param) {
  const bool is_share = quality > 0 && quality <= 1;  // false for NaN
  if (!is_share) refuse(param, "must be a number above 0 and at most 1, such as 0.98");
  if (!snapshot.router.info().outcomes)
    refuse(param, "is only for a router that was trained on outcomes, and this one was not; leave it out");
}

bool has_route(const Snapshot& snapshot, const std::string& route) {
  return std::ranges::binary_search(snapshot.router.info().routes, route);
}

void check_route(const Snapshot& snapshot, const std::string& route, std::string_view param) {
  if (has_route(snapshot, route)) return;
  not_found("route_not_found", param, "the router has no route '{}'; /v1/routes lists them", excerpt(route));
}

bool is_switched_off(const Snapshot& snapshot, const std::string& route) {
  return std::ranges::binary_search(snapshot.switched_off, route);
}

}  // namespace turnout::serving::api
