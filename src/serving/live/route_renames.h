// How a log's changes follow their routes into a new router file.
#pragma once

#include "routing/format/route_mapping.h"
#include "serving/live/replay/resolved_log.h"
#include "serving/store/shared_store.h"

namespace turnout::serving::live {

// The log is not of this router, or may not be.
class OrphanedChanges : public Error {
 public:
  using Error::Error;
};

class UnrelatedFile : public OrphanedChanges {
 public:
  using OrphanedChanges::OrphanedChanges;
};

routing::RouteTexts route_texts_of(const Router& router);
// The texts of the file that the store last accepted for that router, if it has one that can be read. `head`
// is a shared store's. No model is loaded.
std::optional<routing::RouteTexts> accepted_texts(Store& store, const std::string& router,
                                                  const SharedStore::Head& head,
                                                  std::span<const Router> peers);

// The kRename that must join the log as the new file comes into use, if any route has another name there.
// `before` is of the file that the log was last applied to, if that is known. Throws if a change that counts
// cannot follow with certainty. `used_overrides` gains the routes for which an override had an effect.
std::optional<StoredChange> renaming_entry(const std::optional<routing::RouteTexts>& before,
                                           const routing::RouteTexts& after, const ResolvedLog& resolved,
                                           const std::string& router, const StartOverrides& overrides,
                                           bool is_shared, std::set<std::string>& used_overrides);

// Whether the last decision that the store has of that router was made with the file of this hash.
bool was_last_served(Store& store, const std::string& router, const std::string& hash);

}  // namespace turnout::serving::live
