// A log with its undos, rollbacks, approvals and renames worked out, for which no router is needed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "serving/live/live_router.h"
#include "serving/live/replay/persistent_vector.h"

namespace turnout::serving::live {

using Kind = StoredChange::Kind;
using Status = EntryState::Status;

struct Record {
  explicit Record(Entry given);

  Entry entry;
  std::uint64_t digest = 0;  // a hash of its time and change; the number is not known until it is committed
  std::size_t weight = 1;    // how many entries it counts as while it waits
};

// Oldest first.
using ChangeLog = PersistentVector<std::shared_ptr<const Record>>;

ChangeLog with_entry(ChangeLog log, Entry entry);
// Adds the entry under the number that it will have unless a switch comes first, which changes nothing for
// the router.
ChangeLog with_next(const ChangeLog& log, Entry entry);

// The place of the first entry with a higher number.
std::size_t place_after(const ChangeLog& log, std::int64_t number);
std::optional<std::size_t> place_of_entry(const ChangeLog& log, std::int64_t number);

// Whether it changes the router's examples or routes.
bool is_lesson(StoredChange::Kind kind);
// Whether a routing key may send it, and it may have to wait for approval.
bool is_feedback(StoredChange::Kind kind);
bool is_switch(StoredChange::Kind kind);
// Whether neither an undo nor a rollback can take it back.
bool is_final(StoredChange::Kind kind);

bool has_text_of(const Erasure& erasure, StoredChange change);
// The log without the texts that were erased after their entries were made, or nothing if it has none.
std::optional<ChangeLog> without_erased(const ChangeLog& log, std::span<const StoredErasure> latest_first);

std::uint64_t chained(std::uint64_t key, std::uint64_t value);

struct Version {
  // Returns nothing unless it has the form "FILE.ENTRY".
  static std::optional<Version> parse(std::string_view text);
  std::string text() const;

  std::string file;
  std::int64_t entry = 0;
};

// An entry that counts.
struct AppliedEntry {
  std::shared_ptr<const Record> record;  // with the names that its routes have now
  std::size_t place;                     // in the log
  std::int64_t since;       // the number of the entry that put it in force: its own, or its approval's
  std::uint64_t chain = 0;  // a hash of it and all the lessons before it
  // Where the row of examples that ends with it begins. If it is no example, the place after it.
  std::size_t run = 0;
};

class ResolvedLog {
 public:
  struct Resolution {
    EntryState::Status status;            // never kSetAside, which only a replay can tell
    std::int64_t version;                 // the number of the last entry up to it that did not wait
    std::optional<std::size_t> lesson{};  // its place among the lessons
  };

  explicit ResolvedLog(ChangeLog whole);
  // ResolvedLog(other), in a time that does not depend on the log's length if `other` only adds to it and
  // takes nothing back.
  ResolvedLog updated_to(ChangeLog other) const;
  ResolvedLog with(const std::optional<Entry>& next) const {
    return next ? updated_to(with_next(log, *next)) : *this;
  }

  // That entry, with the names that its routes have now.
  std::shared_ptr<const Record> record_now(std::size_t place) const;
  // Each name that a route has had, and the one that it has now.
  std::map<std::string, std::string> former_names() const;
  std::int64_t last_applied() const { return resolutions.empty() ? 0 : resolutions.back().version; }

  ChangeLog log;
  PersistentVector<Resolution> resolutions;  // by place
  // These two are in the order in which they came into force.
  PersistentVector<AppliedEntry> lessons;
  PersistentVector<AppliedEntry> refits;
  PersistentVector<std::size_t> sample_labels;      // the places of the entries that have `served`
  std::map<std::string, std::size_t> switched_off;  // each route, and the place of the entry that did it
  std::map<std::string, std::size_t> waiting;       // the weight of each key's waiting entries
  std::shared_ptr<const Erasure> erased;
  std::uint64_t erased_digest = 0;
  bool frozen = false;

 private:
  void add(bool is_undone);
  void add_lesson(std::size_t place, std::int64_t since, Resolution& resolution);
  void approve(std::int64_t number, std::int64_t approval);
  void rename_switches(const StoredChange& renaming);

  std::vector<std::size_t> renamings_;  // the places of the kRename entries
};

}  // namespace turnout::serving::live
