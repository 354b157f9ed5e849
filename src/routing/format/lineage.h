#pragma once

#include <mutex>
#include <set>
#include <string>

namespace turnout::routing {

// Shared by a router and all that are made from it. It knows the versions that any of them was loaded as or
// saved as: whatever one of them lacks of those, it lacks on purpose.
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

}  // namespace turnout::routing
