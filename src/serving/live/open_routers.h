// Matches the logs in a store with the routers that are to be served, whatever those are called now.
#pragma once

#include "serving/live/live_router.h"

namespace turnout::serving {

// The routers share their models where they can. Throws if the store has changes that belong to none of them
// for certain, and of which the overrides say nothing.
std::vector<std::unique_ptr<LiveRouter>> open_routers(std::vector<LiveOptions> routers,
                                                      const StartOverrides& overrides, Store& store,
                                                      const Runtime& runtime, const LiveRouter::Log& log);

// The SQLite store that a router file has by default.
std::filesystem::path store_beside(const std::filesystem::path& file);
// If its file has no such store, but was renamed and has left one behind, renames that too. Throws if it may
// have, or if it is a copy of a router whose store has changes.
void adopt_renamed_store(const LiveOptions& router, const StartOverrides& overrides,
                         const LiveRouter::Log& log);

}  // namespace turnout::serving
