// Reads A2A agent cards. Each skill is a route, whose parent is the agent.
#include <fmt/core.h>
#include <algorithm>

#include "data/importers/importers.h"

namespace turnout::data {
namespace {

bool is_agent_card(const Value& card) {
  return has_key(card, {"skills"}) && !card.text_of("name").empty() && !has_key(card, {"label"});
}

void read_agent_card(const Value& card, FileReading& reading) {
  name_format("A2A agent card", reading);
  const std::string agent = required_text(card, "name", reading);
  const std::vector<Value>& interfaces = card.items_of("supportedInterfaces");
  const std::string url = (interfaces.empty() ? card : interfaces[0]).text_of("url");
  if (card.items_of("skills").empty())
    reading.declare_route({.name = agent, .description = card.text_of("description"), .target = url},
                          card.line);
  for (const Value& skill : card.items_of("skills")) {
    const std::string id = required_text(skill, has_key(skill, {"id"}) ? "id" : "name", reading);
    RouteDetails details{.name = fmt::format("{}/{}", agent, id),
                         .description = skill.text_of("description"),
                         .parent = agent,
                         .target = url};
    if (details.description.empty()) details.description = skill.text_of("name");
    if (const Value* tags = skill.filled("tags"))
      details.metadata = fmt::format(R"({{"tags":{}}})", json_text(*tags));
    if (const Value* examples = skill.get("examples")) read_example_list(*examples, details.name, reading);
    reading.declare_route(std::move(details), skill.line);
  }
}

}  // namespace

bool import_agent_cards(const Value& document, FileReading& reading) {
  const std::span<const Value> cards =
      document.is_list() ? std::span(document.items) : std::span(&document, 1);
  if (!std::ranges::all_of(cards, is_agent_card)) return false;
  for (const Value& card : cards) read_agent_card(card, reading);
  return true;
}

}  // namespace turnout::data
