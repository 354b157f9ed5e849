// What a router has learned is in no data file, so it must not be lost when its own file is replaced.
#pragma once

#include <filesystem>
#include <mutex>
#include <set>
#include <string>

#include "routing/format/example_store.h"

namespace turnout::routing {

// The versions that a router, or any router made from it, was loaded or saved as. If it lacks rows of one of
// those versions, they were removed on purpose. Thread-safe.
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

// Throws if `file` is a router that has learned rows which `examples` lacks, unless it is in their lineage.
void check_nothing_is_lost(const std::filesystem::path& file, const RouterInfo& info,
                           const ExampleStore& examples, Lineage& lineage);

}  // namespace turnout::routing
