// What a router has learned is in no data file, so it must not be lost when its own file is replaced.
#pragma once

#include <filesystem>
#include <mutex>
#include <set>
#include <string>

#include "routing/format/example_store.h"

namespace turnout::routing {

// Shared by a router and those made from it. It records each version that one of them is loaded or saved as.
// If a router lacks rows of such a version, they were removed on purpose. Thread-safe.
class Lineage {
 public:
  void add(const std::string& version) {
    const std::scoped_lock lock(mutex_);
    versions_.insert(version);
  }
  bool has(const std::string& version) {
    const std::scoped_lock lock(mutex_);
    return versions_.contains(version);
  }

 private:
  std::mutex mutex_;
  std::set<std::string> versions_;
};

// Throws if `file` is a router that has learned rows or details which these lack, unless it is in the
// lineage.
void check_nothing_is_lost(const std::filesystem::path& file, const RouterInfo& info,
                           const ExampleStore& examples, Lineage& lineage);

}  // namespace turnout::routing
