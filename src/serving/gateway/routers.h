// What the gateway asks of the routers that are served.
#pragma once

#include "serving/api/services.h"
#include "serving/gateway/settings.h"
#include "serving/http/fair_queue.h"

namespace turnout::serving::gateway {

std::shared_ptr<const Snapshot> snapshot_of(Services& services, const std::string& router);
// Returns null if the router has no such route.
const RouteDetails* details_of(const Snapshot& snapshot, const std::string& route);
// The same, but it also knows the routes that only a rule has.
const RouteDetails* known_route(const Settings& settings, const Snapshot& snapshot, const std::string& route);

// Makes each router refuse a reload or a change that would leave it unable to enforce its restrictions.
std::vector<LiveOptions> with_restrictions(const Settings& settings, std::vector<LiveOptions> routers);

// Keeps only the turns that routing reads, and one tool's result if the last user turn is being worked on.
// Returns whether that turn is new, or else the agent is going on by itself.
bool keep_what_routes(const Snapshot& snapshot, Request& conversation);

// A message without its harness blocks.
std::string words_of(const Snapshot& snapshot, const std::string& text);

// What a decision was made on: no harness blocks, no middle of a long text, and no turn that was not used.
Request what_was_read(const Snapshot& snapshot, const Request& conversation, Basis basis);

// The route that a request is most likely about, even if it declines it or is too uncertain to be sent there.
// Its text is no less private for that.
std::optional<std::string> subject_of(const Decision& decision);

// The route that the user has declined or may not want, which neither a judge nor a guess may choose.
std::optional<std::string> unwanted_route(const Decision& decision);

// Throws if a restriction cannot be enforced, and logs what only looks like a slip.
void check_routers(const Settings& settings, Services& services, const http::Log& log);

}  // namespace turnout::serving::gateway
