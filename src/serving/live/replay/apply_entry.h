// What one entry of a log does to a router.
#pragma once

#include <span>
#include <string>

#include "serving/live/replay/persistent_vector.h"
#include "serving/live/replay/router_file.h"
#include "turnout/learning.h"

namespace turnout::routing {
struct VectorCache;
}  // namespace turnout::routing

namespace turnout::serving::live {

// Says why a lesson was set aside, or was applied only in part.
struct Remark {
  std::size_t lesson;  // its place among the lessons
  bool is_set_aside;
  std::string reason;
};

struct ReplayState {
  Router router;
  PersistentVector<Remark> remarks{};  // in the order of their lessons
};

// Has the router learn the entry, or sets it aside if the file contradicts it or the router cannot learn it.
void apply_entry(const RouterFile& file, const Entry& entry, std::size_t place, ReplayState& state,
                 const ProgressCallback& progress);
// The same for entries of plain examples, whose places start at `first`, learned together where possible.
void apply_examples(const RouterFile& file, std::span<const Entry* const> entries, std::size_t first,
                    ReplayState& state, const ProgressCallback& progress,
                    const routing::VectorCache* cache = nullptr);

// Whether the change is an example that would count as a correction.
bool gets_wrong(const Router& router, const StoredChange& change);
bool has_route(const Router& router, const std::string& route);

}  // namespace turnout::serving::live
