#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>

#include "store/records.h"
#include "turnout/error.h"

namespace turnout {

// The store cannot be read or written, as on a full disk. Nothing was changed, unless it is a
// StoreUnreachable.
class StoreError : public Error {
 public:
  using Error::Error;
};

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
};

struct RouteTraffic {
  std::size_t routed = 0;
  std::size_t ambiguous = 0;  // by the first candidate, as is the next
  std::size_t out_of_scope = 0;

  std::size_t& of(Verdict verdict) {
    if (verdict == Verdict::kRouted) return routed;
    return verdict == Verdict::kAmbiguous ? ambiguous : out_of_scope;
  }
};

// Thread-safe. Every call may block, and may throw a StoreError.
class Store {
 public:
  using Log = std::function<void(const std::string& line)>;

  virtual ~Store() = default;

  // These two never block.
  virtual bool is_shared() const { return false; }    // other processes write to it too
  virtual bool is_reachable() const { return true; }  // when it was last tried

  // Durable when it returns the entry with its number.
  virtual Entry append(const std::string& router, Entry entry) = 0;
  virtual std::vector<Entry> entries(const std::string& router, std::int64_t after = 0) = 0;
  // Those that have entries, sorted.
  virtual std::vector<std::string> routers() = 0;

  virtual void log(std::span<const LoggedDecision> decisions) = 0;
  virtual std::optional<LoggedDecision> decision(const std::string& id) = 0;
  virtual std::vector<LoggedDecision> decisions(const DecisionQuery& query) = 0;
  // Those of the router with the same text are marked too.
  virtual void mark_reviewed(const std::string& id) = 0;
  virtual std::map<std::string, RouteTraffic> traffic(const std::string& router, std::int64_t since) = 0;
  virtual void forget_decisions(std::int64_t before, std::size_t most_kept) = 0;
  // One short step towards the same, and towards a limit on bytes. Returns whether another may be needed.
  virtual bool trim_decisions(std::int64_t before, std::size_t most_kept, std::uint64_t /*most_bytes*/) {
    forget_decisions(before, most_kept);
    return false;
  }

  // Of two with one key the later time wins, or else the later call. A crash may lose the last ones.
  virtual void pin(std::span<const Pin> pins) = 0;
  virtual std::optional<Pin> pinned(const std::string& key) = 0;
  virtual void forget_pins(std::int64_t before, std::size_t most_kept) = 0;

  struct Erased {
    std::size_t decisions = 0;
    std::size_t entries = 0;
  };
  // From every message that has this text, whatever its case and spacing, and from the bytes of SQLite's
  // files. After a failure it may be half done, and is to be called again.
  virtual Erased erase(const std::string& text) = 0;
};

// Creates the file if there is none, and others beside it whose names start with its own. One process may
// have it open at a time.
std::unique_ptr<Store> open_sqlite_store(const std::filesystem::path& file);

// A location is a SQLite file or a PostgreSQL URL. It may hold a password, so only shown_store() is shown.
// These throw a UsageError for one that looks like another kind of URL.
bool is_database_url(std::string_view location);
std::string shown_store(const std::string& location);
// `log` is called on any thread.
std::unique_ptr<Store> open_store(const std::string& location, const Store::Log& log);

}  // namespace turnout
