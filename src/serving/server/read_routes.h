#pragma once

#include "base/recent_map.h"
#include "serving/live/live_router.h"

namespace turnout::serving {

// The requests' own routes that routers have read lately, and so have in their caches. It only tells what a
// request will cost, and no decision depends on it. Thread-safe.
class ReadRoutes {
 public:
  // In bytes of text, as RouteTask counts. It is 0 for a route that needs no pass of the model.
  std::size_t cost_of(const Router& router, const RequestRoute& route);
  void add(const Router& router, const RequestRoute& route) { read_.put(key_of(router, route), true); }

 private:
  static std::uint64_t key_of(const Router& router, const RequestRoute& route);

  RecentMap<bool> read_{2 * kMaxRequestRoutes};
};

}  // namespace turnout::serving
