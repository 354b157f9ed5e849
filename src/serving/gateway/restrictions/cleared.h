#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "serving/store/store.h"

namespace turnout::serving::gateway {

// The false matches that admins have cleared. They are kept in the store, and on a shared one those of other
// replicas arrive within a second or two. Thread-safe.
class Cleared {
 public:
  static constexpr std::size_t kMaxCount = 10'000;

  struct Clearance {
    std::int64_t time = 0;
    std::string key{};  // the name of the admin's key
  };
  using List = std::map<std::string, Clearance>;  // by fingerprint

  explicit Cleared(Store& store);

  // Never blocks.
  std::shared_ptr<const List> now() const;
  // These block, and throw a StoreError or a Refusal. They return how many changed.
  std::size_t add(const std::vector<std::string>& fingerprints, const std::string& key);
  std::size_t remove(const std::string& fingerprint);

 private:
  void read();
  std::size_t change(const std::function<std::size_t(List&)>& edit);

  Store& store_;
  std::mutex store_mutex_;  // held while the store is asked, and guards `version_`
  std::string version_;
  mutable std::mutex list_mutex_;
  std::shared_ptr<const List> list_ = std::make_shared<const List>();
  std::jthread follower_;
};

}  // namespace turnout::serving::gateway
