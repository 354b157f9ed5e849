#pragma once

#include <mutex>

#include "serving/store/records.h"
#include "serving/store/sqlite/sqlite.h"

namespace turnout::serving::sqlite {

// A store's pins. Chats wait for them, so they have a file that erasing never rewrites. Thread-safe.
class Pins {
 public:
  explicit Pins(const std::string& file);

  bool is_exclusive() const { return database_.is_exclusive(); }

  void pin(std::span<const Pin> pins);
  void pin_durably(std::span<const Pin> pins);
  std::optional<Pin> pinned(const std::string& key);
  void forget(std::int64_t before, std::size_t max_rows);

 private:
  std::mutex mutex_;
  Database database_;
};

}  // namespace turnout::serving::sqlite
