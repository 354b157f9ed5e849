#include "store/shared_store.h"

namespace turnout {

void Bell::ring() {
  const std::scoped_lock lock(mutex_);
  has_rung_ = true;
  rung_.notify_one();
}

void Bell::wait(std::chrono::milliseconds at_most) {
  std::unique_lock lock(mutex_);
  rung_.wait_for(lock, at_most, [this] { return has_rung_; });
  has_rung_ = false;
}

}  // namespace turnout
