#pragma once

#include <memory>
#include <shared_mutex>

#include "store/store.h"

namespace turnout::server::api {

// Keeps erasures out, here and on other replicas. Feedback by id copies a stored text, and must not bring it
// back after it has been erased.
class NoErasing {
 public:
  explicit NoErasing(Store& store);

 private:
  std::shared_lock<std::shared_mutex> here_;
  std::shared_ptr<void> elsewhere_;
};

}  // namespace turnout::server::api
