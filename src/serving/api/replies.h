// Stored things as the JSON of openapi.json.
#pragma once

#include <array>
#include <string>

#include "base/json_text.h"
#include "serving/http/message.h"
#include "serving/live/live_router.h"

namespace turnout::serving::api {

// By EntryState::Status.
inline constexpr std::array<std::string_view, 5> kStatusNames = {"applied", "waiting", "undone", "set_aside",
                                                                 "erased"};

constexpr std::string_view name_of(Attempt::Outcome outcome) {
  constexpr std::array<std::string_view, 5> kNames{"none", "running", "kept", "refused", "unchanged"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

// The members "text", which is the user's last message, and "messages" if there is more to it than that.
std::string request_members(const std::optional<Request>& request);

std::string json_entry(const EntryState& state);
std::string json_attempt(const Attempt& attempt);
// `more` is further members, each after a comma.
std::string json_logged(const LoggedDecision& decision, std::string_view more = "");

inline http::Response ok(std::string json) {
  return {.body = std::move(json)};
}

// After so much, a page or a piece of an export takes no further item.
inline constexpr std::size_t kPageBytes = std::size_t{4} << 20;

// `items` has one more than `limit` if there is another page.
template <typename Item, typename Format, typename Place>
http::Response page(std::string_view name, const std::vector<Item>& items, std::size_t limit,
                    const Format& format, const Place& place) {
  std::string json = fmt::format(R"({{"{}":[)", name);
  std::size_t shown = 0;
  for (; shown < std::min(items.size(), limit) && json.size() < kPageBytes; ++shown)
    json.append(shown == 0 ? "" : ",").append(format(items[shown]));
  json += fmt::format(R"(],"next":{}}})",
                      shown < items.size() ? std::to_string(place(items[shown - 1])) : "null");
  return ok(std::move(json));
}

}  // namespace turnout::serving::api
