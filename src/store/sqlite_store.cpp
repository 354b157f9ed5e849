// docs/feedback.md describes the files. Changes and decisions have one each, so that neither waits for the
// other's writes, and only changes pay for a sync.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/file.h"
#include "store/decision_recorder.h"
#include "store/encoding.h"
#include "store/migration.h"
#include "store/scratch_folder.h"
#include "store/sqlite.h"
#include "store/store.h"

namespace turnout {
namespace {

using sqlite::Database;
using sqlite::Statement;
using sqlite::Transaction;

constexpr std::array kChangeMigrations{R"(
  CREATE TABLE changes (
    router TEXT NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL, key TEXT NOT NULL,
    waits INTEGER NOT NULL, change TEXT NOT NULL, UNIQUE (router, number));
  CREATE TRIGGER append_only BEFORE DELETE ON changes
    BEGIN SELECT RAISE(ABORT, 'changes are never deleted'); END;
)"};
constexpr std::array kDecisionMigrations{R"(
  CREATE TABLE decisions (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, request_id TEXT NOT NULL, time INTEGER NOT NULL,
    router TEXT NOT NULL, version TEXT NOT NULL, route TEXT, first_candidate TEXT NOT NULL,
    verdict INTEGER NOT NULL, confidence REAL NOT NULL, in_scope REAL NOT NULL, doubtful INTEGER NOT NULL,
    reviewed INTEGER NOT NULL, text_key INTEGER, messages INTEGER NOT NULL, candidates TEXT NOT NULL,
    request TEXT);
  CREATE INDEX by_time ON decisions (time);
  CREATE INDEX by_text ON decisions (text_key, router, doubtful, reviewed) WHERE text_key IS NOT NULL;
)",
                                         R"(
  ALTER TABLE decisions ADD COLUMN gateway TEXT;
  CREATE TABLE pins (key TEXT PRIMARY KEY, time INTEGER NOT NULL, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX pins_by_time ON pins (time);
)"};
constexpr sqlite::Schema kChanges{0x546f4368, kChangeMigrations};      // "ToCh"
constexpr sqlite::Schema kDecisions{0x546f4465, kDecisionMigrations};  // "ToDe"

constexpr std::string_view kSelectDecisions =
    "SELECT id, request_id, time, router, version, request, route, verdict, confidence, in_scope, "
    "candidates, reviewed, position, gateway FROM decisions AS d";

// Feedback on a decision waits for at most one such deletion.
constexpr std::int64_t kDeletedAtOnce = 1000;

LoggedDecision decision_in(const Statement& row) {
  const std::optional<std::string> request = row.text(5);
  const std::optional<std::string> gateway = row.text(13);
  return {*row.text(0),
          *row.text(1),
          row.integer(2),
          *row.text(3),
          *row.text(4),
          request ? std::optional(decode_request(*request)) : std::nullopt,
          row.text(6),
          static_cast<Verdict>(row.integer(7)),
          row.real(8),
          row.real(9),
          decode_candidates(*row.text(10)),
          row.integer(11) != 0,
          row.integer(12),
          gateway ? std::optional(decode_relayed(*gateway)) : std::nullopt};
}

Pin pin_in(const Statement& row) {
  return {*row.text(0), row.integer(1), *row.text(2)};
}

// The system releases it when the process ends, however it ends.
class ProcessLock {
 public:
  explicit ProcessLock(const std::string& store)
      : descriptor_(open((store + "-lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    if (descriptor_ < 0) {
      fail<StoreError>("{}: cannot be opened ({}); keep the store in a folder that can be written", store,
                       system_error_text());
    }
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
    close(descriptor_);
    fail<StoreError>("{}: is in use by another process; stop that one, or give this one a store of its own",
                     store);
  }
  ~ProcessLock() { close(descriptor_); }
  ProcessLock(const ProcessLock&) = delete;
  ProcessLock& operator=(const ProcessLock&) = delete;

 private:
  int descriptor_;
};

class SqliteStore final : public Store {
 public:
  SqliteStore(const std::string& changes, const std::string& decisions)
      : lock_(changes),
        changes_(changes, kChanges),
        writer_(decisions, kDecisions),
        reader_(decisions, kDecisions) {
    changes_.execute("PRAGMA synchronous = FULL");
    writer_.execute("PRAGMA synchronous = NORMAL");
  }

  Entry append(const std::string& router, Entry entry) override {
    const std::string change = encode(entry.change);
    const std::scoped_lock lock(changing_);
    Transaction transaction(changes_);
    {
      Statement last(changes_, "SELECT max(number) FROM changes WHERE router = ?");
      last.with(router).step();
      entry.number = last.integer(0) + 1;
    }
    Statement(changes_, "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)")
        .with(router, entry.number, entry.time, entry.key, entry.waits, change)
        .step();
    transaction.commit();
    return entry;
  }

  std::vector<Entry> entries(const std::string& router, std::int64_t after) override {
    const std::scoped_lock lock(changing_);
    Statement rows(changes_,
                   "SELECT number, time, key, waits, change FROM changes WHERE router = ? AND number > ? "
                   "ORDER BY number");
    std::vector<Entry> found;
    for (rows.with(router, after); rows.step();)
      found.push_back({rows.integer(0), rows.integer(1), *rows.text(2), rows.integer(3) != 0,
                       decode_change(*rows.text(4))});
    return found;
  }

  std::vector<std::string> routers() override {
    const std::scoped_lock lock(changing_);
    std::vector<std::string> names;
    for (Statement rows(changes_, "SELECT DISTINCT router FROM changes ORDER BY router"); rows.step();)
      names.push_back(*rows.text(0));
    return names;
  }

  void log(std::span<const LoggedDecision> decisions) override {
    const std::scoped_lock lock(writing_);
    Transaction transaction(writer_);
    Statement insert(
        writer_,
        "INSERT OR IGNORE INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (const LoggedDecision& row : decisions) {
      const std::optional<Request>& request = row.request;
      insert
          .with(row.id, row.request_id, row.time, row.router, row.version, row.route,
                row.candidates.empty() ? std::string_view() : row.candidates[0].route,
                static_cast<std::int64_t>(row.verdict), row.confidence, row.in_scope,
                is_doubtful(row.verdict, row.confidence), row.reviewed,
                request ? std::optional(request_key(*request)) : std::nullopt,
                as_limit(request ? request->messages.size() : 0), encode(row.candidates),
                request ? std::optional(encode(*request)) : std::nullopt,
                row.gateway ? std::optional(encode(*row.gateway)) : std::nullopt)
          .step();
    }
    transaction.commit();
  }

  // Feedback needs this, and so it does not queue behind the reader's long searches.
  std::optional<LoggedDecision> decision(const std::string& id) override {
    const std::scoped_lock lock(writing_);
    Statement row(writer_, fmt::format("{} WHERE id = ?", kSelectDecisions));
    return row.with(id).step() ? std::optional(decision_in(row)) : std::nullopt;
  }

  std::vector<LoggedDecision> decisions(const DecisionQuery& query) override {
    constexpr std::string_view kForReview =
        "AND doubtful AND NOT reviewed AND text_key IS NOT NULL AND NOT EXISTS (SELECT 1 FROM decisions AS "
        "later "
        "WHERE later.text_key = d.text_key AND later.router = d.router AND later.doubtful = 1 AND "
        "later.reviewed = 0 AND later.position > d.position)";
    const bool backwards = query.newest_first;
    const std::scoped_lock lock(reading_);
    // The plus keeps SQLite from using the index of times, after which it would sort every row for each page.
    Statement rows(
        reader_,
        fmt::format("{} WHERE position {} ?1 AND router = ?2 AND +time BETWEEN ?3 AND ?4 AND (?5 IS "
                    "NULL OR verdict = ?5) AND (?6 = '' OR request_id = ?6) {} ORDER BY position {} LIMIT ?7",
                    kSelectDecisions, backwards ? '<' : '>', query.for_review ? kForReview : "",
                    backwards ? "DESC" : "ASC"));
    const std::int64_t start = backwards && query.after == 0 ? INT64_MAX : query.after;
    rows.with(start, query.router, query.since, query.until,
              query.verdict ? std::optional(static_cast<std::int64_t>(*query.verdict)) : std::nullopt,
              query.request_id, as_limit(query.limit));
    std::vector<LoggedDecision> found;
    while (rows.step()) found.push_back(decision_in(rows));
    return found;
  }

  void mark_reviewed(const std::string& id) override {
    const std::scoped_lock lock(writing_);
    Statement(
        writer_,
        "UPDATE decisions SET reviewed = 1 WHERE reviewed = 0 AND position IN (SELECT position FROM "
        "decisions WHERE id = ?1 UNION SELECT same.position FROM decisions AS given JOIN decisions AS same "
        "ON same.text_key = given.text_key AND same.router = given.router WHERE given.id = ?1)")
        .with(id)
        .step();
  }

  std::map<std::string, RouteTraffic> traffic(const std::string& router, std::int64_t since) override {
    const std::scoped_lock lock(reading_);
    Statement rows(
        reader_,
        "SELECT coalesce(route, first_candidate), verdict FROM decisions WHERE router = ? AND time >= ?");
    std::map<std::string, RouteTraffic> routes;
    for (rows.with(router, since); rows.step();)
      ++routes[*rows.text(0)].of(static_cast<Verdict>(rows.integer(1)));
    return routes;
  }

  void forget_decisions(std::int64_t before, std::size_t most_kept) override {
    while (trim_decisions(before, most_kept, UINT64_MAX)) std::this_thread::yield();
  }

  bool trim_decisions(std::int64_t before, std::size_t most_kept, std::uint64_t most_bytes) override {
    const std::scoped_lock lock(writing_);
    if (forget_some("time < ?", before) == kDeletedAtOnce) return true;
    const std::int64_t last = writer_.number("SELECT max(position) FROM decisions");
    if (forget_some("position <= ?", last - as_limit(most_kept)) == kDeletedAtOnce) return true;

    const std::int64_t bytes =
        (writer_.number("PRAGMA page_count") - writer_.number("PRAGMA freelist_count")) *
        writer_.number("PRAGMA page_size");
    if (bytes <= as_limit(most_bytes)) return false;
    const std::int64_t first = writer_.number("SELECT min(position) FROM decisions");
    const std::int64_t row_bytes = 1 + bytes / (last - first + 1);
    return forget_some("position <= ?", first + (bytes - as_limit(most_bytes)) / row_bytes) > 0;
  }

  void pin(std::span<const Pin> pins) override {
    const std::scoped_lock lock(writing_);
    Transaction transaction(writer_);
    Statement upsert(writer_,
                     "INSERT INTO pins VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET time = ?2, value "
                     "= ?3 WHERE time <= ?2");
    for (const Pin& one : pins) upsert.with(one.key, one.time, one.value).step();
    transaction.commit();
  }

  std::optional<Pin> pinned(const std::string& key) override {
    const std::scoped_lock lock(writing_);
    Statement row(writer_, "SELECT key, time, value FROM pins WHERE key = ?");
    return row.with(key).step() ? std::optional(pin_in(row)) : std::nullopt;
  }

  void forget_pins(std::int64_t before, std::size_t most_kept) override {
    const std::scoped_lock lock(writing_);
    Statement(writer_, "DELETE FROM pins WHERE time < ?").with(before).step();
    Statement(writer_,
              "DELETE FROM pins WHERE key IN (SELECT key FROM pins ORDER BY time DESC LIMIT -1 OFFSET ?)")
        .with(as_limit(most_kept))
        .step();
  }

  Erased erase(const std::string& text) override {
    const std::int64_t key = key_to_erase(text);
    const std::size_t entries = erase_changes(key);
    return {erase_decisions(key), entries};
  }

  void read_all(const StoreReader& reader) {
    for (const std::string& router : routers()) reader.entries(router, entries(router, 0));
    read_in_batches(fmt::format("{} ORDER BY position", kSelectDecisions), decision_in, reader.decisions);
    read_in_batches("SELECT key, time, value FROM pins", pin_in, reader.pins);
  }

 private:
  template <typename Record>
  void read_in_batches(const std::string& sql, Record (*read)(const Statement&),
                       const std::function<void(std::span<const Record>)>& take) {
    constexpr std::size_t kRows = 200;  // of up to a few megabytes each
    std::vector<Record> batch;
    for (Statement rows(reader_, sql); rows.step();) {
      batch.push_back(read(rows));
      if (batch.size() == kRows) take(std::exchange(batch, {}));
    }
    take(batch);
  }

  std::int64_t forget_some(std::string_view condition, std::int64_t value) {
    Statement(writer_, fmt::format("DELETE FROM decisions WHERE position IN (SELECT position FROM decisions "
                                   "WHERE {} LIMIT {})",
                                   condition, kDeletedAtOnce))
        .with(value)
        .step();
    return writer_.rows_changed();
  }

  std::size_t erase_changes(std::int64_t key) {
    const std::scoped_lock lock(changing_);
    std::vector<std::pair<std::int64_t, std::string>> rewritten;
    for (Statement rows(changes_, "SELECT rowid, change FROM changes"); rows.step();) {
      StoredChange change = decode_change(*rows.text(1));
      if (erase_from(change, key)) rewritten.emplace_back(rows.integer(0), encode(change));
    }
    Transaction transaction(changes_);
    Statement update(changes_, "UPDATE changes SET change = ?2 WHERE rowid = ?1");
    for (const auto& [row, change] : rewritten) update.with(row, change).step();
    transaction.commit();
    changes_.purge();
    return rewritten.size();
  }

  std::size_t erase_decisions(std::int64_t key) {
    const std::scoped_lock no_searches(reading_);
    std::vector<std::string> ids;
    Statement rows(reader_,
                   "SELECT id, request FROM decisions NOT INDEXED WHERE text_key = ? OR (messages > 1 AND "
                   "text_key IS NOT NULL)");
    for (rows.with(key); rows.step();) {
      if (mentions(decode_request(*rows.text(1)), key)) ids.push_back(*rows.text(0));
    }
    const std::scoped_lock lock(writing_);
    Transaction transaction(writer_);
    Statement update(writer_, "UPDATE decisions SET request = NULL, text_key = NULL WHERE id = ?");
    for (const std::string& id : ids) update.with(id).step();
    transaction.commit();
    writer_.purge();
    return ids.size();
  }

  ProcessLock lock_;
  std::mutex changing_;
  Database changes_;
  std::mutex writing_;  // taken after `reading_`
  Database writer_;
  std::mutex reading_;
  Database reader_;
};

}  // namespace

void check_sqlite_store(const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::exists(file, error) || std::filesystem::is_empty(file, error))
    fail<StoreError>("{}: there is no such store; name the file that `turnout serve` used", file.string());
  sqlite::refuse_foreign_file(file, kChanges);
  sqlite::refuse_foreign_file(file.string() + "-decisions", kDecisions);
}

void read_sqlite_store(const std::filesystem::path& file, const StoreReader& reader) {
  std::error_code error;
  std::optional<ProcessLock> lock;
  if (std::filesystem::exists(file.string() + "-lock", error)) lock.emplace(file.string());
  const ScratchFolder folder;
  const std::string copy = folder / "store";
  for (const char* end : {"", "-wal", "-decisions", "-decisions-wal"}) {
    const std::string part = file.string() + end;
    if (!std::filesystem::exists(part, error)) continue;
    if (std::filesystem::copy_file(part, copy + end, error))
      std::filesystem::permissions(copy + end, std::filesystem::perms::owner_all, error);
    if (error) fail<StoreError>("{}: cannot be copied ({}); make room in TMPDIR", part, error.message());
  }
  SqliteStore(copy, copy + "-decisions").read_all(reader);
}

std::unique_ptr<Store> open_sqlite_store(const std::filesystem::path& file) {
  const std::string decisions = file.string() + "-decisions";
  sqlite::refuse_foreign_file(file, kChanges);
  sqlite::refuse_foreign_file(decisions, kDecisions);
  return std::make_unique<SqliteStore>(file.string(), decisions);
}

}  // namespace turnout
