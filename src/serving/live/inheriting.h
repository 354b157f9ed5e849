// An erasure holds for all the routers of a store, also those that come later.
#pragma once

#include "serving/store/store.h"

namespace turnout::serving::live {

// Appends to each of these routers' logs the erasures that only other logs have.
void inherit_erasures(Store& store, const std::set<std::string>& routers);

// Whether its log has more than erasures, which are never lost with it.
bool has_changes(Store& store, const std::string& router);

}  // namespace turnout::serving::live
