// A request that brings its own routes is decided by a router that is made for it, and has just those. So
// every rule about conversations, guards and judges holds there as it is.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "routing/classifier/classifier.h"
#include "routing/router/description_space.h"
#include "turnout/router.h"

namespace turnout::routing {

// One of a request's routes, as a router sees it.
struct OwnRoute {
  const RequestRoute* given;
  std::size_t namesake;  // the router's route of that name, or kNoRoute; its details hold in any case
  bool is_known;         // it is that route, so what the router has learned of it holds too
};

// What a router keeps from one such request to the next. Routers that learn from one another share it.
// Thread-safe.
class OwnRoutesCache {
 public:
  struct RouteSummary {
    std::vector<std::int64_t> descriptions;  // by hash_of()
    bool has_examples = false;
  };

  std::shared_ptr<const DescriptionSpace> space(const Router::State& state);
  std::shared_ptr<const std::vector<RouteSummary>> summaries(const Router::State& state);

 private:
  std::mutex space_mutex_;
  std::shared_ptr<const DescriptionSpace> space_;
  std::mutex summaries_mutex_;
  std::string version_;  // of the router that the summaries are of
  std::shared_ptr<const std::vector<RouteSummary>> summaries_;
};

// The requests all have the `given` routes. Throws a UsageError for routes past the limits of request.h.
std::vector<Decision> route_among_own(const Router::State& state, std::span<const RequestRoute> given,
                                      std::span<const Request> requests, const RouteOptions& options);

// The router's probe for refusals has never seen a request for a route that is only described. So there the
// words come first: a plain refusal declines the route, and a text without a negation does not.
void weigh_wording(const Router::State& state, std::string_view text, Classification& answer);

// A router's info, with these routes in place of its own.
RouterInfo info_among(const RouterInfo& info, std::span<const OwnRoute> routes);

}  // namespace turnout::routing
