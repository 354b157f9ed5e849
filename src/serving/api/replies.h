// Stored things as the JSON of openapi.json.
#pragma once

#include <array>

#include "base/json.h"
#include "serving/http/message.h"
#include "serving/live/live_router.h"

namespace turnout::serving::api {

// Indexed by EntryState::Status.
inline constexpr std::array<std::string_view, 5> kStatusNames = {"applied", "waiting", "undone", "set_aside",
                                                                 "erased"};

constexpr std::string_view name_of(Attempt::Outcome outcome) {
  constexpr std::array<std::string_view, 5> kNames{"none", "running", "kept", "refused", "unchanged"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

// Adds "text", which is the user's last message, and "messages" if the request has more than that.
void add_request(OrderedJson& json, const std::optional<Request>& request);

OrderedJson json_time(std::int64_t time);  // null for 0
OrderedJson json_outcome(const ModelOutcome& outcome);
OrderedJson json_entry(const EntryState& state);
OrderedJson json_routing(const std::optional<RoutingCounts>& counts);
OrderedJson json_attempt(const Attempt& attempt);
OrderedJson json_match(const RestrictionMatch& match);
OrderedJson json_logged(const LoggedDecision& decision);

inline http::Response ok(const OrderedJson& json) {
  return {.body = dump_json(json)};
}

// Past this size, a page or a piece of an export takes no further item.
inline constexpr std::size_t kPageBytes = std::size_t{4} << 20;

// One page of a list. `items` has one more than `limit` if there is another page.
template <typename Item, typename Convert, typename Cursor>
http::Response page(const char* name, const std::vector<Item>& items, std::size_t limit,
                    const Convert& convert, const Cursor& cursor_of) {
  OrderedJson shown = OrderedJson::array();
  for (std::size_t bytes = 0; shown.size() < std::min(items.size(), limit) && bytes < kPageBytes;)
    bytes += dump_json(shown.emplace_back(convert(items[shown.size()]))).size();
  OrderedJson next;
  if (shown.size() < items.size()) next = cursor_of(items[shown.size() - 1]);
  return ok({{name, std::move(shown)}, {"next", next}});
}

}  // namespace turnout::serving::api
