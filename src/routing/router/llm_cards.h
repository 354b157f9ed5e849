#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "routing/format/example_store.h"
#include "routing/llm/route_card.h"

namespace turnout::routing {

// Describes a router's routes to an LLM, from the texts that it stores. Its arguments outlive it.
class CardMaker {
 public:
  CardMaker(const ExampleStore& examples, const std::vector<std::string>& routes);

  // A route without a description gets a few examples, those of `nearest` first. A router saved without its
  // texts can give only the name.
  RouteCard card(std::size_t route, std::span<const Neighbour> nearest = {}) const;
  std::vector<RouteCard> cards() const;  // by route

 private:
  struct Rows {
    std::vector<std::size_t> descriptions;
    std::vector<std::size_t> examples;  // the first few
  };

  std::string text_at(std::size_t row) const;

  const ExampleStore& examples_;
  const std::vector<std::string>& routes_;
  std::vector<Rows> rows_;  // by route
};

}  // namespace turnout::routing
