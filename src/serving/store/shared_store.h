// What replicas need of a store beyond what one process does. docs/replicas.md has the rules.
#pragma once

#include <chrono>

#include "serving/store/notifier.h"
#include "serving/store/store.h"

namespace turnout::serving {

// The database is down or does not answer. A write that was under way may have been made.
class StoreUnreachable : public StoreError {
 public:
  using StoreError::StoreError;
};

// A router file in a store. All its parts are opaque to the store.
struct StoredRouter {
  std::string key{};  // differs between different contents; empty for no file
  std::string note{};
  std::vector<std::string_view> pieces{};  // its bytes, which must outlive the commit
};

// An erasure, and how far it has got.
struct StoredErasure {
  enum class Stage { kBegun, kApplied, kPurging, kPurged };  // stores hold these numbers

  StoredChange record;
  std::int64_t until = 0;  // it does not apply to what was stored after this time
  Stage stage = Stage::kBegun;
};

class SharedStore : public Store {
 public:
  // Null if the store is not shared.
  static SharedStore* of(Store& store) { return dynamic_cast<SharedStore*>(&store); }

  bool is_shared() const final { return true; }

  // How far one router has got. The default is that of a router that the store has never heard of.
  struct Head {
    std::int64_t last = 0;      // the number of its last entry
    std::string ticket{};       // names the commit that made that entry
    std::int64_t rewrites = 0;  // how often erasing has rewritten earlier entries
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
  // Commits all of it durably, and returns the new head. Commits nothing if the head is no longer `expected`.
  virtual std::optional<Head> commit(const std::string& router, const Head& expected,
                                     const Commit& commit) = 0;
  // Gives the bytes of its file or its refit to the sink, and returns the note. Returns nothing if that has
  // been replaced, and the sink may then have had a part of it.
  virtual std::optional<std::string> read_router(const std::string& router, const std::string& key,
                                                 const ByteSink& sink) = 0;
  virtual bool has_had_file(const std::string& router, const std::string& note) = 0;
  // Like routers(), but with those that have had a file and have no entries.
  virtual std::vector<std::string> all_routers() = 0;

  // erase() begins one, and purge() takes those that are applied to their end.
  virtual void begin_erasure(const StoredChange& record) = 0;
  virtual void mark_applied(const StoredChange& record) = 0;
  // Latest first.
  virtual std::vector<StoredErasure> erasures() = 0;
  // A token that changes whenever erasures() does, and is cheap to ask for.
  virtual std::string ticket_of_erasures() = 0;

  // It is notified when the router has changed, but a notification may be lost.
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
