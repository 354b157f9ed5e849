#include "serving/store/shared_store.h"

namespace turnout::serving {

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

std::optional<StoredRouter> SharedStore::stored_router(const std::string& router, const std::string& key) {
  std::string bytes;
  std::optional<StoredRouter> found =
      stored_router(router, key, [&](std::string_view chunk) { bytes += chunk; });
  if (found) found->bytes = std::move(bytes);
  return found;
}

}  // namespace turnout::serving
