#include "serving/live/inheriting.h"

#include <algorithm>

#include "serving/store/encoding.h"

namespace turnout::serving::live {
namespace {

bool is_erasure(const Entry& entry) {
  return entry.change.kind == StoredChange::Kind::kErase;
}

}  // namespace

void inherit_erasures(Store& store, const std::set<std::string>& routers) {
  const std::vector<std::string> logs = store.routers();
  if (logs.size() == 1 && routers == std::set{logs[0]}) return;
  std::map<std::string, std::set<std::string>> holders;  // of each erasure, as it is encoded
  for (const std::string& router : logs) {
    for (const Entry& entry : store.entries(router)) {
      if (is_erasure(entry)) holders[encode(entry.change)].insert(router);
    }
  }
  for (const auto& [erasure, have_it] : holders) {
    for (const std::string& router : routers) {
      if (!have_it.contains(router))
        store.append(router, {.time = record_time(), .change = decode_change(erasure)});
    }
  }
}

bool has_changes(Store& store, const std::string& router) {
  return !std::ranges::all_of(store.entries(router), is_erasure);
}

}  // namespace turnout::serving::live
