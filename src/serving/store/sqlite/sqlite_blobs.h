#pragma once

#include "serving/store/sqlite/sqlite_changes.h"

namespace turnout::serving::sqlite {

// A store's blobs, as Store describes them. A plain one is kept in its row. Any other has a file of its own,
// so that no change waits while it is written, and all of its bytes go with it. Thread-safe.
class Blobs {
 public:
  Blobs(SyncedDatabase& synced, std::string file_prefix);

  // Drops files that have no row, as after a crash, and rows that have no file, as after a restore.
  void tidy();

  // Is given the work on the database, to do it with the mutex and commit it.
  using Committer = std::function<void(const Changes::Alongside&)>;

  std::optional<Blob> put(Blob blob, Pieces pieces, const std::optional<std::string>& if_version,
                          const Committer& commit);
  void rename_router(const std::string& from, const std::string& to, const Committer& commit);
  std::optional<Blob> find(const std::string& router, const std::string& name);
  bool read(const Blob& blob, const ByteSink& sink);
  void drop(const std::string& router, const std::string& name);
  std::vector<Blob> all();

 private:
  std::string version_of(const std::string& router, const std::string& name);  // needs the mutex
  void write_file(const std::string& version, Pieces pieces) const;
  void remove_file(const std::string& version) const;

  Database& database_;
  std::mutex& mutex_;
  const std::string prefix_;
};

}  // namespace turnout::serving::sqlite
