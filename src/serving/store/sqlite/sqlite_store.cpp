// A store in SQLite, put together from its parts. Changes, decisions and pins have a file each, so that none
// waits for the others' writes.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "serving/store/encoding.h"
#include "serving/store/notifier.h"
#include "serving/store/sqlite/sqlite_blobs.h"
#include "serving/store/sqlite/sqlite_changes.h"
#include "serving/store/sqlite/sqlite_decisions.h"
#include "serving/store/sqlite/sqlite_files.h"
#include "serving/store/sqlite/sqlite_schema.h"

namespace turnout::serving {
namespace sqlite {
namespace {

constexpr std::chrono::seconds kProbeInterval{1};

// A small write may fit into what the files already have, so this asks for new room.
bool has_room(const StoreFiles& files) {
  constexpr std::uintmax_t kBytes = 1 << 20;
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  std::error_code error;
  for (const std::string& database : {files.changes, files.decisions, files.pins}) {
    for (const std::string& file : {database, database + "-wal"}) {
      const std::uintmax_t size = std::filesystem::file_size(file, error);
      if (!error && size + kBytes > limit.rlim_cur) return false;
    }
  }
  const FileDescriptor probe = open_file(files.lock, O_WRONLY);
  const bool fits = probe && posix_fallocate(probe.get(), 0, kBytes) == 0;
  return ftruncate(probe.get(), 0) == 0 && fits;
}

class SqliteStore final : public Store {
 public:
  SqliteStore(StoreFiles files, const Log& log)
      : files_(std::move(files)),
        lock_(files_, StoreLock::Use::kWriting),
        health_(log),
        synced_{Database(files_.changes, kChangesSchema)},
        changes_(synced_, files_.spare, health_),
        blobs_(synced_, files_.blob_prefix),
        decisions_(files_.decisions),
        pins_(files_.pins, kPinsSchema) {
    synced_.database.execute("PRAGMA synchronous = FULL");
    pins_.execute("PRAGMA synchronous = NORMAL");
    decisions_.move_pins([this](std::span<const Pin> pins) {
      pin(pins);
      pins_.execute(
          "PRAGMA wal_checkpoint(FULL)");  // they must be on the disk before the old ones are deleted
    });
    try {
      blobs_.tidy();
      changes_.drain_spare_file();
    } catch (const StoreFull& error) {
      health_.note_full(error.what());
    }
    if (synced_.database.is_exclusive() || decisions_.is_exclusive() || pins_.is_exclusive())
      health_.note_full(files_.changes + ": its disk is full; make room on it");
    prober_ = std::jthread([this](const std::stop_token& stop) { probe_for_room(stop); });
  }

  bool is_writable() const override { return health_.is_writable(); }

  Entry append(const std::string& router, Entry entry) override {
    return changes_.append(router, std::move(entry));
  }
  std::vector<Entry> entries(const std::string& router, std::int64_t after) override {
    return changes_.entries(router, after);
  }
  LogSummary summary(const std::string& router) override { return changes_.summary(router); }
  std::vector<std::string> routers() override { return changes_.routers(); }
  void rename_router(const std::string& from, const std::string& to) override {
    if (from == to) return;
    health_.watching([&] {
      blobs_.rename_router(from, to, [&](const auto& work) { changes_.rename_router(from, to, work); });
      decisions_.rename_router(from, to);
    });
  }

  using Store::put_blob;
  std::optional<Blob> put_blob(Blob blob, Pieces pieces,
                               const std::optional<std::string>& if_version) override {
    const auto alone = [this](const Changes::Alongside& work) {
      const std::scoped_lock lock(synced_.mutex);
      work();
    };
    return health_.watching([&] { return blobs_.put(std::move(blob), pieces, if_version, alone); });
  }
  Entry append_with_blob(const std::string& router, Entry entry, Blob blob, Pieces pieces) override {
    const auto with_entry = [&](const Changes::Alongside& work) {
      entry = changes_.append(router, entry, work);
    };
    health_.watching([&] { blobs_.put(std::move(blob), pieces, {}, with_entry); });
    return entry;
  }
  std::optional<Blob> find_blob(const std::string& router, const std::string& name) override {
    return blobs_.find(router, name);
  }
  bool read_blob(const Blob& blob, const ByteSink& sink) override { return blobs_.read(blob, sink); }
  void drop_blob(const std::string& router, const std::string& name) override {
    health_.watching([&] { blobs_.drop(router, name); });
  }
  std::vector<Blob> blobs() override { return blobs_.all(); }

  void log(std::span<const LoggedDecision> decisions) override {
    health_.watching([&] { decisions_.log(decisions); });
  }
  void log_answers(std::span<const LateAnswer> answers) override {
    health_.watching([&] { decisions_.log_answers(answers); });
  }
  std::optional<LoggedDecision> decision(const std::string& id) override { return decisions_.decision(id); }
  std::vector<LoggedDecision> decisions(const DecisionQuery& query) override {
    return decisions_.decisions(query);
  }
  void mark_reviewed(const std::string& id, bool is_reviewed) override {
    health_.watching([&] { decisions_.mark_reviewed(id, is_reviewed); });
  }
  std::vector<SampledDecision> sample(const std::string& router, std::size_t limit) override {
    return decisions_.sample(router, limit);
  }
  void mark_skipped(const std::string& id, bool is_skipped) override {
    health_.watching([&] { decisions_.mark_skipped(id, is_skipped); });
  }
  std::map<std::string, RouteTraffic> traffic(const std::string& router, std::int64_t since) override {
    return decisions_.traffic(router, since);
  }
  bool trim_decisions(std::int64_t before, std::size_t max_rows, std::uint64_t max_bytes) override {
    return health_.watching([&] { return decisions_.trim_decisions(before, max_rows, max_bytes); });
  }

  void put_spend(std::span<const SpendRow> rows) override {
    health_.watching([&] { decisions_.put_spend(rows); });
  }
  std::vector<SpendRow> spend(std::int64_t since, std::int64_t until) override {
    return decisions_.spend(since, until);
  }
  void forget_spend(std::int64_t before) override {
    health_.watching([&] { decisions_.forget_spend(before); });
  }

  void pin(std::span<const Pin> pins) override {
    const std::scoped_lock lock(pinning_);
    health_.watching([&] {
      Transaction transaction(pins_);
      Statement upsert(pins_,
                       "INSERT INTO pins VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET time = ?2, "
                       "value = ?3 WHERE time <= ?2");
      for (const Pin& one : pins) upsert.with(one.key, one.time, one.value).step();
      transaction.commit();
    });
  }
  std::optional<Pin> pinned(const std::string& key) override {
    const std::scoped_lock lock(pinning_);
    Statement row(pins_, "SELECT time, value FROM pins WHERE key = ?");
    return row.with(key).step() ? std::optional(Pin{key, row.integer(0), row.text(1)}) : std::nullopt;
  }
  void forget_pins(std::int64_t before, std::size_t max_rows) override {
    const std::scoped_lock lock(pinning_);
    health_.watching([&] {
      Statement(pins_, "DELETE FROM pins WHERE time < ?").with(before).step();
      Statement(pins_,
                "DELETE FROM pins WHERE key IN (SELECT key FROM pins ORDER BY time DESC LIMIT -1 OFFSET ?)")
          .with(as_limit(max_rows))
          .step();
    });
  }

  Erased count(const Erasure& erasure) override {
    return {decisions_.find(erasure).size(), changes_.find(erasure).size()};
  }

  // The snapshots go first: once the entries are rewritten, a second try would not know whose to drop.
  Erased erase(const Erasure& erasure) override {
    const std::scoped_lock lock(erasing_);
    const std::vector<Changes::Rewrite> rewrites = changes_.find(erasure);
    const std::vector<std::string> ids = decisions_.find(erasure);
    std::set<std::string> routers;
    for (const Changes::Rewrite& rewrite : rewrites) routers.insert(rewrite.router);
    health_.watching([&] {
      for (const Blob& blob : blobs_.all()) {
        if (blob.kind == BlobKind::kSnapshot && routers.contains(blob.router))
          blobs_.drop(blob.router, blob.name);
      }
      changes_.rewrite(rewrites);
      decisions_.erase_requests(ids);
    });
    return {ids.size(), rewrites.size()};
  }

  bool purge() override {
    changes_.purge();
    decisions_.purge();
    return true;
  }

 private:
  void probe_for_room(const std::stop_token& stop) {
    while (sleep_unless_stopped(stop, kProbeInterval)) {
      if (health_.is_writable() || !has_room(files_)) continue;
      try {
        changes_.drain_spare_file();
        health_.note_room();
      } catch (const StoreError&) {
        continue;
      }
    }
  }

  const StoreFiles files_;
  const StoreLock lock_;
  WriteHealth health_;
  SyncedDatabase synced_;
  Changes changes_;
  Blobs blobs_;
  Decisions decisions_;
  std::mutex pinning_;
  Database pins_;       // chats wait for pins, so they have a file that erasing never rewrites
  std::mutex erasing_;  // two erasures of one entry would each put back the other's text
  std::jthread prober_;
};

}  // namespace
}  // namespace sqlite

std::unique_ptr<Store> open_sqlite_store(const std::filesystem::path& file, const Store::Log& log) {
  sqlite::StoreFiles files(file);
  files.refuse_foreign();
  return std::make_unique<sqlite::SqliteStore>(std::move(files), log);
}

}  // namespace turnout::serving
