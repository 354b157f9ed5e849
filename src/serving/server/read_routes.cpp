#include "serving/server/read_routes.h"

#include <algorithm>

#include "base/hash.h"

namespace turnout::serving {

std::size_t ReadRoutes::cost_of(const Router& router, const RequestRoute& route) {
  constexpr std::size_t kPerText = 16;
  const bool is_routers =
      route.description.empty() && std::ranges::binary_search(router.info().routes, route.name);
  if (is_routers || read_.find(key_of(router, route))) return 0;
  return kPerText + route.name.size() + std::min(route.description.size(), kMaxDescriptionBytes);
}

std::uint64_t ReadRoutes::key_of(const Router& router, const RequestRoute& route) {
  return fast_hash(route.description, fast_hash(route.name, fast_hash(router.info().version)));
}

}  // namespace turnout::serving
