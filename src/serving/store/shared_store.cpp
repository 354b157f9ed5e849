#include "serving/store/shared_store.h"

namespace turnout::serving {

void Notifier::notify() {
  const std::scoped_lock lock(mutex_);
  is_notified_ = true;
  notified_.notify_one();
}

void Notifier::wait(std::chrono::milliseconds at_most) {
  std::unique_lock lock(mutex_);
  notified_.wait_for(lock, at_most, [this] { return is_notified_; });
  is_notified_ = false;
}

std::optional<StoredRouter> SharedStore::stored_router(const std::string& router, const std::string& key) {
  std::string bytes;
  std::optional<StoredRouter> found =
      stored_router(router, key, [&](std::string_view chunk) { bytes += chunk; });
  if (found) found->bytes = std::move(bytes);
  return found;
}

}  // namespace turnout::serving
