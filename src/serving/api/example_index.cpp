#include "serving/api/example_index.h"

#include <algorithm>

#include "base/fail.h"
#include "routing/format/provenance.h"
#include "routing/router/view.h"

namespace turnout::serving::api {
namespace {

ExampleIndex index_of(const Router& router) {
  const routing::ExampleStore& store = routing::examples_of(router);
  ExampleIndex index{{}, std::vector<std::size_t>(router.info().routes.size())};
  if (store.size() == 0) return index;
  const std::vector<std::int32_t> routes = store.routes();
  const std::vector<routing::ExampleStore::Identity> identities = store.identities();
  for (const std::size_t place : routing::example_rows(store)) {
    index.rows.push_back({identities[place].id, place, routes[place]});
    if (routes[place] >= 0) ++index.counts[routes[place]];
  }
  return index;
}

}  // namespace

std::span<const ExampleIndex::Row> ExampleIndex::from(std::int64_t id) const {
  return {std::ranges::lower_bound(rows, id, {}, &Row::id), rows.end()};
}

Example example_of(const Snapshot& snapshot, const ExampleIndex::Row& row) {
  if (!routing::examples_of(snapshot.router).has_texts())
    fail<StateConflict>("the router was saved without its examples' texts; serve one that has them");
  return example_at(routing::examples_of(snapshot.router), row.place, snapshot.router.info().routes);
}

std::shared_ptr<const ExampleIndex> ExampleIndexCache::of(const LiveRouter& live,
                                                          const std::shared_ptr<const Snapshot>& snapshot) {
  const std::scoped_lock lock(mutex_);
  Kept& kept = kept_[&live];
  if (kept.snapshot.lock() == snapshot) return kept.index;
  ExampleIndex index = index_of(snapshot->router);
  const routing::ExampleStore& store = routing::examples_of(snapshot->router);
  const std::vector<std::int64_t> hashes = index.rows.empty() ? std::vector<std::int64_t>() : store.hashes();
  for (ExampleIndex::Row& row : index.rows) {
    std::optional<std::int64_t>& known = kept.hashes.try_emplace(row.id, hashes[row.place]).first->second;
    row.is_id_reused = known != hashes[row.place];
    if (row.is_id_reused) known.reset();
  }
  kept.snapshot = snapshot;
  kept.index = std::make_shared<const ExampleIndex>(std::move(index));
  return kept.index;
}

}  // namespace turnout::serving::api
