// What a log asks for, worked out without a router.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "live/live_router.h"

namespace turnout::live {

struct Record {
  explicit Record(Entry given);

  Entry entry;
  std::uint64_t digest;  // of its time and its change; the number is not known until it is committed
};

// Oldest first. The records are shared, so that a copy is cheap.
using ChangeLog = std::vector<std::shared_ptr<const Record>>;

ChangeLog with_entry(ChangeLog log, Entry entry);
// Under the number that it will have unless a switch comes first, which changes nothing for the router.
ChangeLog with_next(const ChangeLog& log, Entry entry);

std::optional<std::size_t> place_of_entry(const ChangeLog& log, std::int64_t number);

// Whether it changes the router's examples or routes.
bool is_lesson(StoredChange::Kind kind);
bool is_switch(StoredChange::Kind kind);

struct Version {
  // Nothing if it is not of the form "FILE.ENTRY".
  static std::optional<Version> parse(std::string_view text);
  std::string text() const;

  std::string file;
  std::int64_t entry = 0;
};

// An entry that counts.
struct Step {
  const Record* record;
  std::size_t place;   // in the log
  std::int64_t since;  // the number of the entry that put it in force: its own, or its approval's
};

// The log outlives it.
struct Plan {
  explicit Plan(const ChangeLog& log);

  std::vector<EntryState::Status> statuses;  // by place; none is yet set aside
  // These are in the order in which they came into force.
  std::vector<Step> lessons;
  std::vector<Step> switches;
  std::vector<Step> refits;
  std::vector<std::int64_t> erased;  // keys of texts, sorted
  bool frozen = false;
  std::int64_t last_applied = 0;
};

}  // namespace turnout::live
