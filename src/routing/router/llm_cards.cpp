#include "routing/router/llm_cards.h"

#include <algorithm>

#include "routing/llm/text.h"
#include "routing/text/recipe.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kExamplesShown = 3;
constexpr std::size_t kExampleBytes = 200;

}  // namespace

CardMaker::CardMaker(const ExampleStore& examples, const std::vector<std::string>& routes)
    : examples_(examples), routes_(routes), rows_(routes.size()) {
  if (!examples.has_texts()) return;
  for (std::size_t row = 0; row < examples.size(); ++row) {
    if (examples.route(row) == kNoRoute) continue;
    Rows& rows = rows_[examples.route(row)];
    const Origin origin = examples.origin(row);
    if (origin == Origin::kDescription) rows.descriptions.push_back(row);
    if (origin == Origin::kExample && rows.examples.size() < kExamplesShown) rows.examples.push_back(row);
  }
}

RouteCard CardMaker::card(std::size_t route, std::span<const Neighbour> nearest) const {
  RouteCard card{routes_[route]};
  for (const std::size_t row : rows_[route].descriptions)
    card.description += (card.description.empty() ? "" : " ") + text_at(row);
  if (!card.description.empty()) return card;

  const auto show = [&card](std::string_view text) {
    const std::string example = shortened(text, kExampleBytes);
    if (!example.empty() && card.examples.size() < kExamplesShown &&
        std::ranges::count(card.examples, example) == 0)
      card.examples.push_back(example);
  };
  for (const Neighbour& neighbour : nearest) {
    if (neighbour.example && neighbour.text && neighbour.route == card.name) show(*neighbour.text);
  }
  for (const std::size_t row : rows_[route].examples) show(text_at(row));
  return card;
}

std::vector<RouteCard> CardMaker::cards() const {
  std::vector<RouteCard> all;
  all.reserve(routes_.size());
  for (std::size_t route = 0; route < routes_.size(); ++route) all.push_back(card(route));
  return all;
}

std::string CardMaker::text_at(std::size_t row) const {
  return std::string(text_of(examples_.request(row)));
}

}  // namespace turnout::routing
