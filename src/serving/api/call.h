// One request to the API. Whatever is wrong with it is a Refusal that names the parameter.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "serving/api/body.h"
#include "serving/api/refusal.h"
#include "serving/api/services.h"

namespace turnout::serving::api {

// What /predict and /classify call "none of these". No data file can name a route so.
inline constexpr std::string_view kNoRouteLabel = "out_of_scope";

class ExampleIndexCache;

struct Call {
  Services& services;
  std::shared_ptr<ExampleIndexCache> indexes;
  http::Request request;
  Author author;
  std::string request_id{};  // the caller's, cut and made fit for a header
  Caller caller{};
  tracing::Context trace{};  // of the span of the whole request, if it has one
  bool catches_up = false;   // whether looking a router up waits for other replicas' changes

  // Whether it may read and change stored things. Anyone may where there are no keys.
  bool is_admin() const { return author.trusted; }

  // Refuses any parameter of the query but these and "router".
  void allow_only(Names names) const;
  std::optional<std::string> query(const std::string& name) const;
  std::int64_t integer(const std::string& name, std::int64_t min, std::int64_t max,
                       std::int64_t otherwise) const;
  bool flag(const std::string& name) const;
  std::size_t limit() const;  // of a page
  // The value of the pattern's {name}, which is always the third segment.
  const std::string& path_parameter() const { return request.path.at(2); }
  std::int64_t path_number(std::string_view name) const;

  // The name in the query or the body, if any.
  std::optional<std::string> router_name(Body& body) const;
  LiveRouter* find_router(std::string_view name) const;
  // Without a name, it returns the first router.
  LiveRouter& router_named(const std::optional<std::string>& name) const;
  LiveRouter& router() const { return router_named(query("router")); }
  // These refuse any parameter but the router's name, and any field but that and `fields`.
  LiveRouter& router(Body& body, Names fields) const;
  LiveRouter& router_alone() const;
};

// Throws a 404 whose message starts with the parameter's name.
template <typename... Args>
[[noreturn]] void not_found(const char* code, std::string_view param, fmt::format_string<Args...> message,
                            Args&&... args) {
  throw Refusal(404, code, std::string(param),
                fmt::format("{}: {}", param, fmt::format(message, std::forward<Args>(args)...)));
}

// Reads a time in RFC 3339's form, and throws a Refusal of `param` if that fails.
std::optional<std::int64_t> parse_time(const std::optional<std::string>& text, std::string_view param);

// Throws a 404 unless the router has the route.
void check_route(const Snapshot& snapshot, const std::string& route, std::string_view param);
// Throws a 400 unless it is above 0 and at most 1, and the router has such a dial.
void check_quality(const Snapshot& snapshot, double quality, std::string_view param);
bool has_route(const Snapshot& snapshot, const std::string& route);
bool is_switched_off(const Snapshot& snapshot, const std::string& route);

}  // namespace turnout::serving::api
