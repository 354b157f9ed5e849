// What replicas need of a store beyond what one process does. docs/replicas.md has the rules.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "serving/store/store.h"

namespace turnout::serving {

// The database is down or does not answer. A write that was under way may have been made.
class StoreUnreachable : public StoreError {
 public:
  using StoreError::StoreError;
};

// Wakes one thread. A ring that comes before the wait is not lost.
class Notifier {
 public:
  void notify();
  void wait(std::chrono::milliseconds at_most);

 private:
  std::mutex mutex_;
  std::condition_variable notified_;
  bool is_notified_ = false;
};

// A router file in a store. All its parts are opaque to the store.
struct StoredRouter {
  std::string key{};  // differs between different contents; empty for no file
  std::string note{};
  std::string bytes{};
  std::vector<std::string_view>
      borrowed{};  // pieces that, if there are any, are committed in place of `bytes`
};

// An erasure, and how far it has got.
struct StoredErasure {
  enum class Stage { kBegun, kApplied, kPurging, kPurged };  // stores hold these numbers

  StoredChange record;
  std::int64_t until = 0;  // what was stored later is not meant
  Stage stage = Stage::kBegun;
};

class SharedStore : public Store {
 public:
  // Null if the store is not shared.
  static SharedStore* of(Store& store) { return dynamic_cast<SharedStore*>(&store); }

  bool is_shared() const final { return true; }

  // How far one router has got. The default is that of a router that the store has never heard of.
  struct Head {
    std::int64_t last = 0;      // entry
    std::string ticket{};       // of the commit that made that entry
    std::int64_t rewrites = 0;  // of earlier entries, by erasing
    std::string file{};         // the key of its file
    std::string file_note{};    // stays when an erasure takes the file out
    std::string fit{};          // the key of its refit

    // Whether it has no file, and waits for none but the one of that note.
    bool is_open_to(const std::string& note) const {
      return file.empty() && (file_note.empty() || file_note == note);
    }
    bool operator==(const Head&) const = default;
  };
  virtual Head head(const std::string& router) = 0;
  struct Tail {
    Head head;
    std::vector<Entry> entries;  // the last ones, in a row
  };
  // What has followed `known`, or every entry if earlier ones are no longer as they were then.
  virtual Tail tail(const std::string& router, const Head& known) = 0;

  struct Commit {
    std::optional<Entry> entry{};
    std::optional<StoredRouter> file{};  // each of these replaces the one before
    std::optional<StoredRouter> fit{};
    std::string ticket = unique_id();  // by which a commit that is repeated is known
  };
  // All of it, durably, or nothing if the router is no longer at `expected`. Returns where that leaves it.
  virtual std::optional<Head> commit(const std::string& router, const Head& expected,
                                     const Commit& commit) = 0;
  // Its file or its refit; nothing if that has been replaced.
  std::optional<StoredRouter> stored_router(const std::string& router, const std::string& key);
  // The same, but the bytes go to the sink. It may have had some even if nothing is returned.
  virtual std::optional<StoredRouter> stored_router(const std::string& router, const std::string& key,
                                                    const ByteSink& sink) = 0;
  virtual bool has_had_file(const std::string& router, const std::string& note) = 0;
  // Also those that have had a file and have no entries. Sorted.
  virtual std::vector<std::string> all_routers() = 0;

  // erase() begins one, and purge() takes those that are applied to their end.
  virtual void begin_erasure(const StoredChange& record) = 0;
  virtual void mark_applied(const StoredChange& record) = 0;
  // Latest first.
  virtual std::vector<StoredErasure> erasures() = 0;
  // It differs whenever they do, and is cheap to ask for.
  virtual std::string ticket_of_erasures() = 0;

  // It is rung when the router has changed, but a ring may be missed.
  virtual void subscribe(const std::string& router, const std::shared_ptr<Notifier>& notifier) = 0;

  struct LockTerms {
    std::chrono::seconds wait;
    std::chrono::seconds lease;  // after which it is lost, so that a replica that hangs stops nobody
    bool is_exclusive = true;
  };
  // Held among all replicas until the result is destroyed, or is lost with the connection. Null if the wait
  // ran out.
  virtual std::shared_ptr<void> lock(const std::string& name, const LockTerms& terms) = 0;
};

// Creates or migrates the schema `turnout` in that database.
std::unique_ptr<SharedStore> open_postgres_store(const std::string& url, const Store::Log& log);

}  // namespace turnout::serving
