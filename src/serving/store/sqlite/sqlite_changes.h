#pragma once

#include <mutex>

#include "serving/store/sqlite/spare_file.h"
#include "serving/store/sqlite/sqlite.h"
#include "serving/store/write_health.h"

namespace turnout::serving::sqlite {

// The database that is synced at each commit, which changes and blobs share.
struct SyncedDatabase {
  Database database;
  std::mutex mutex{};
};

// A store's changes, as Store describes them. Thread-safe.
class Changes {
 public:
  Changes(SyncedDatabase& synced, std::string spare_file, WriteHealth& health);

  // More work on the database, done in the same transaction.
  using Alongside = std::function<void()>;

  Entry append(const std::string& router, Entry entry, const Alongside& alongside = {});
  void rename_router(const std::string& from, const std::string& to, const Alongside& alongside);
  std::vector<Entry> entries(const std::string& router, std::int64_t after);
  LogSummary summary(const std::string& router);
  std::vector<std::string> routers();
  // Moves what met a full disk into the database. Throws a StoreFull if there is still no room.
  void drain_spare_file();

  // An entry as it is without an erased text.
  struct Rewrite {
    std::string router;
    std::int64_t number;
    std::string change;
  };
  std::vector<Rewrite> find(const Erasure& erasure);
  void rewrite(std::span<const Rewrite> rewrites);
  void purge();

 private:
  // These need the mutex.
  std::int64_t last_stored(const std::string& router);
  std::vector<Entry> spare_entries(const std::string& router);
  void insert(const std::string& router, const Entry& entry);
  void insert_spare_entries();

  Database& database_;
  std::mutex& mutex_;
  SpareFile spare_;
  WriteHealth& health_;
};

}  // namespace turnout::serving::sqlite
