#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "serving/live/live_router.h"

namespace turnout::serving::api {

// An index of a snapshot's examples by id. It holds no text, so nothing that was erased lives on here.
struct ExampleIndex {
  struct Row {
    std::int64_t id;
    std::size_t place;          // in the router's store
    std::int32_t route;         // -1 for none
    bool is_id_reused = false;  // its id has named another example, which a caller may still mean
  };

  // The rows with this id or a higher one.
  std::span<const Row> from(std::int64_t id) const;

  std::vector<Row> rows;            // by id
  std::vector<std::size_t> counts;  // by route
};

// Throws a StateConflict if the router was saved without its examples' texts.
Example example_of(const Snapshot& snapshot, const ExampleIndex::Row& row);

// The index of each router's latest snapshot. Thread-safe.
class ExampleIndexCache {
 public:
  std::shared_ptr<const ExampleIndex> of(const LiveRouter& live,
                                         const std::shared_ptr<const Snapshot>& snapshot);

 private:
  struct Kept {
    std::weak_ptr<const Snapshot> snapshot;
    std::shared_ptr<const ExampleIndex> index;
    // For each id so far, the hash of its example; none once it has had several.
    std::unordered_map<std::int64_t, std::optional<std::int64_t>> hashes;
  };

  std::mutex mutex_;
  std::map<const LiveRouter*, Kept> kept_;
};

}  // namespace turnout::serving::api
