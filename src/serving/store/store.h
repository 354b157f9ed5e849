#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>

#include "serving/store/erasure.h"
#include "serving/store/records.h"
#include "serving/store/spend.h"
#include "turnout/error.h"

namespace turnout::serving {

// The store cannot be read or written, as on a full disk. Nothing was changed, unless it is a
// StoreUnreachable.
class StoreError : public Error {
 public:
  using Error::Error;
};

// Its disk takes no more.
class StoreFull : public StoreError {
 public:
  using StoreError::StoreError;
};

// Takes a large value, one chunk after another.
using ByteSink = std::function<void(std::string_view chunk)>;
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 20;
// The parts of a large value, which need not be joined in memory.
using Pieces = std::span<const std::string_view>;
std::uint64_t size_of(Pieces pieces);

// Whether it is one of the answers to an incident, such as a switch or an undo. A store sets room aside for
// those, since they are small and have no text to erase.
bool is_urgent(const Entry& entry);

struct DecisionQuery {
  std::string router;
  std::int64_t since = 0;
  std::int64_t until = INT64_MAX;
  std::optional<Verdict> verdict{};
  std::string request_id{};
  bool for_review = false;  // only doubtful ones that have a text and are not reviewed, each text once
  bool newest_first = false;
  std::int64_t after = 0;  // the `position` of the last one of the page before
  std::size_t limit = 100;
  bool confined = false;  // only those that matched a restriction of the gateway
};

struct RouteTraffic {
  std::size_t routed = 0;
  std::size_t ambiguous = 0;  // by the first candidate, as is the next
  std::size_t out_of_scope = 0;
  std::size_t declined = 0;  // those out of scope that said they do not want the route

  void add(Verdict verdict, bool is_declined, std::size_t count) {
    if (verdict == Verdict::kRouted) routed += count;
    if (verdict == Verdict::kAmbiguous) ambiguous += count;
    if (verdict == Verdict::kOutOfScope) out_of_scope += count;
    if (is_declined) declined += count;
  }
};

struct LogSummary {
  std::vector<StoredChange> erasures;
  bool has_changes = false;  // entries of any other kind
};

// Thread-safe. Every call may block, and may throw a StoreError.
class Store {
 public:
  using Log = std::function<void(const std::string& line)>;

  virtual ~Store() = default;

  // These three never block.
  virtual bool is_shared() const { return false; }    // other processes write to it too
  virtual bool is_reachable() const { return true; }  // when it was last tried
  virtual bool is_writable() const { return true; }   // false from a StoreFull until there is room again

  // Durable when it returns the entry with its number. One that is_urgent() is taken even on a full disk.
  virtual Entry append(const std::string& router, Entry entry) = 0;
  virtual std::vector<Entry> entries(const std::string& router, std::int64_t after = 0) = 0;
  // Finds a log's erasures without reading its other entries.
  virtual LogSummary summary(const std::string& router) = 0;
  // The routers that have entries, sorted.
  virtual std::vector<std::string> routers() = 0;
  // Moves all that `from` has, in one step but for its decisions. `to` must have no entries, and loses its
  // blobs and files.
  virtual void rename_router(const std::string& from, const std::string& to) = 0;

  // Durable when it returns the blob with its version. With `if_version`, it returns nothing and changes
  // nothing unless that is the version now stored, or is empty and there is no such blob.
  virtual std::optional<Blob> put_blob(Blob blob, Pieces pieces,
                                       const std::optional<std::string>& if_version = {}) = 0;
  std::optional<Blob> put_blob(Blob blob, std::string_view bytes,
                               const std::optional<std::string>& if_version = {}) {
    return put_blob(std::move(blob), Pieces(&bytes, 1), if_version);
  }
  // SQLite stores both or neither. A shared store has commit() for that.
  virtual Entry append_with_blob(const std::string& router, Entry entry, Blob blob, Pieces pieces);
  virtual std::optional<Blob> find_blob(const std::string& router, const std::string& name) = 0;
  // Returns false if it has been replaced or dropped, and the sink may then have had a part of it.
  virtual bool read_blob(const Blob& blob, const ByteSink& sink) = 0;
  std::optional<std::pair<Blob, std::string>> whole_blob(const std::string& router, const std::string& name);
  virtual void drop_blob(const std::string& router, const std::string& name) = 0;
  // Sorted by router and name.
  virtual std::vector<Blob> blobs() = 0;

  virtual void log(std::span<const LoggedDecision> decisions) = 0;
  // Adds each to its decision, if that is in the log.
  virtual void log_answers(std::span<const LateAnswer> answers) = 0;
  virtual std::optional<LoggedDecision> decision(const std::string& id) = 0;
  // Their requests are truncated(), whatever was logged, so that a page has a bounded size.
  virtual std::vector<LoggedDecision> decisions(const DecisionQuery& query) = 0;
  // The router's other decisions on the same text are marked too.
  virtual void mark_reviewed(const std::string& id, bool is_reviewed = true) = 0;
  // The latest decisions of the uniform sample, newest first.
  virtual std::vector<SampledDecision> sample(const std::string& router, std::size_t limit) = 0;
  virtual void mark_skipped(const std::string& id, bool is_skipped) = 0;
  // Leaves out the decisions among a request's own routes.
  virtual std::map<std::string, RouteTraffic> traffic(const std::string& router, std::int64_t since) = 0;
  // Deletes a batch of the oldest that are past one of the limits. Returns whether there may be more.
  virtual bool trim_decisions(std::int64_t before, std::size_t max_rows, std::uint64_t max_bytes) = 0;

  // Each replaces the row of its day, writer and group.
  virtual void put_spend(std::span<const SpendRow> rows) = 0;
  // A row for each group, with no day or writer, that sums the days which start from `since` to `until`.
  virtual std::vector<SpendRow> spend(std::int64_t since, std::int64_t until) = 0;
  virtual void forget_spend(std::int64_t before) = 0;

  // Of two pins with one key the later time wins, or else the later call. A crash may lose the last ones.
  virtual void pin(std::span<const Pin> pins) = 0;
  virtual std::optional<Pin> pinned(const std::string& key) = 0;
  virtual void forget_pins(std::int64_t before, std::size_t max_rows) = 0;

  struct Erased {
    std::size_t decisions = 0;
    std::size_t entries = 0;
  };
  // What erase() would find now.
  virtual Erased count(const Erasure& erasure) = 0;
  // Takes the requests that match out of every router's entries and decisions. After a failure it may be half
  // done, and is to be called again.
  virtual Erased erase(const Erasure& erasure) = 0;
  // Rewrites the store's files, so that nothing that was erased or has expired is left in them. False if
  // another client of the database was in the way.
  virtual bool purge() = 0;
};

// Creates the file if there is none, and others beside it whose names start with its own. One process may
// have it open at a time, by whatever name.
std::unique_ptr<Store> open_sqlite_store(const std::filesystem::path& file, const Store::Log& log = {});
// Renames all its files. Throws if it is in use, or if there is a file of the new name.
void move_sqlite_store(const std::filesystem::path& from, const std::filesystem::path& to);

// A location is a SQLite file or a PostgreSQL URL. It may hold a password, so only shown_store() is shown.
// These throw a UsageError for one that looks like another kind of URL.
bool is_database_url(std::string_view location);
std::string shown_store(const std::string& location);
// `log` is called on any thread.
std::unique_ptr<Store> open_store(const std::string& location, const Store::Log& log);

}  // namespace turnout::serving
