#pragma once

#include <string>
#include <vector>

namespace turnout::routing {

// What an LLM is told of a route.
struct RouteCard {
  std::string name;
  std::string description{};
  std::vector<std::string> examples{};
};

}  // namespace turnout::routing
