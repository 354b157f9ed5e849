#include "live/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/hash.h"
#include "store/encoding.h"

namespace turnout::live {
namespace {

using Kind = StoredChange::Kind;
using Status = EntryState::Status;

// By place. An entry can only take back earlier ones, so going backwards, each is settled before it is used.
std::vector<bool> taken_back(const ChangeLog& log, bool with_rollbacks) {
  std::vector<bool> is_undone(log.size());
  std::int64_t last_kept = INT64_MAX;
  for (std::size_t place = log.size(); place-- > 0;) {
    const Entry& entry = log[place]->entry;
    if (entry.number > last_kept) is_undone[place] = true;
    if (is_undone[place]) continue;
    if (entry.change.kind == Kind::kRollBack && with_rollbacks) {
      if (const auto version = Version::parse(entry.change.version)) last_kept = version->entry;
    }
    if (entry.change.kind != Kind::kUndo) continue;
    for (const std::int64_t number : entry.change.entries) {
      if (const auto undone = place_of_entry(log, number)) is_undone[*undone] = true;
    }
  }
  return is_undone;
}

bool has_lost_its_text(const StoredChange& change) {
  return (change.kind == Kind::kExample || change.kind == Kind::kRemoveExample) && !change.request;
}

std::vector<Status> statuses_before_approvals(const ChangeLog& log) {
  const std::vector<bool> is_undone = taken_back(log, true);
  // A rollback must not send traffic to a route that was switched off in the same incident.
  const std::vector<bool> is_switch_undone = taken_back(log, false);
  std::vector<Status> statuses(log.size(), Status::kApplied);
  for (std::size_t place = 0; place < log.size(); ++place) {
    const Entry& entry = log[place]->entry;
    if (entry.change.kind == Kind::kErase) continue;
    if (entry.waits) statuses[place] = Status::kWaiting;
    if ((is_switch(entry.change.kind) ? is_switch_undone : is_undone)[place])
      statuses[place] = Status::kUndone;
    if (has_lost_its_text(entry.change)) statuses[place] = Status::kErased;
  }
  return statuses;
}

}  // namespace

Record::Record(Entry given)
    : entry(std::move(given)),
      digest(fast_hash(encode(entry.change), static_cast<std::uint64_t>(entry.time))) {}

ChangeLog with_entry(ChangeLog log, Entry entry) {
  log.push_back(std::make_shared<const Record>(std::move(entry)));
  return log;
}

ChangeLog with_next(const ChangeLog& log, Entry entry) {
  entry.number = log.empty() ? 1 : log.back()->entry.number + 1;
  return with_entry(log, std::move(entry));
}

std::optional<std::size_t> place_of_entry(const ChangeLog& log, std::int64_t number) {
  const auto found =
      std::ranges::lower_bound(log, number, {}, [](const auto& record) { return record->entry.number; });
  if (found == log.end() || (*found)->entry.number != number) return std::nullopt;
  return found - log.begin();
}

bool is_lesson(Kind kind) {
  return kind == Kind::kExample || kind == Kind::kRemoveExample || kind == Kind::kRoute ||
         kind == Kind::kRemoveRoute;
}

bool is_switch(Kind kind) {
  return kind == Kind::kSwitchOff || kind == Kind::kSwitchOn;
}

std::optional<Version> Version::parse(std::string_view text) {
  const std::size_t dot = text.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  Version version{std::string(text.substr(0, dot))};
  const char* const end = text.data() + text.size();
  const auto read = std::from_chars(text.data() + dot + 1, end, version.entry);
  if (read.ec != std::errc() || read.ptr != end || version.entry < 0) return std::nullopt;
  return version;
}

std::string Version::text() const {
  return fmt::format("{}.{}", file, entry);
}

Plan::Plan(const ChangeLog& log) : statuses(statuses_before_approvals(log)) {
  for (std::size_t place = 0; place < log.size(); ++place) {
    const Entry& entry = log[place]->entry;
    if (!entry.waits) last_applied = entry.number;
    if (statuses[place] != Status::kApplied) continue;
    const Step step{log[place].get(), place, entry.number};
    const Kind kind = entry.change.kind;
    if (is_lesson(kind)) lessons.push_back(step);
    if (is_switch(kind)) switches.push_back(step);
    if (kind == Kind::kRefit) refits.push_back(step);
    if (kind == Kind::kErase) erased.push_back(entry.change.erased);
    if (kind == Kind::kFreeze || kind == Kind::kRollBack || kind == Kind::kThaw) frozen = kind != Kind::kThaw;
    if (kind != Kind::kApprove) continue;
    for (const std::int64_t number : entry.change.entries) {
      const auto approved = place_of_entry(log, number);
      if (!approved || *approved > place || statuses[*approved] != Status::kWaiting) continue;
      statuses[*approved] = Status::kApplied;
      lessons.push_back({log[*approved].get(), *approved, entry.number});
    }
  }
  std::ranges::sort(erased);
}

}  // namespace turnout::live
