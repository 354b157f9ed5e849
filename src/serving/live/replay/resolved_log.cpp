#include "serving/live/replay/resolved_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/hash.h"
#include "serving/store/encoding.h"

namespace turnout::serving::live {
namespace {

// Whether each entry is undone. An entry takes back only earlier ones, so one backward pass is enough.
std::vector<bool> undone_entries(const ChangeLog& log, bool with_rollbacks) {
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
  if (change.kind == Kind::kOutcome) return !change.outcome;
  return (change.kind == Kind::kExample || change.kind == Kind::kRemoveExample) && !change.request;
}

const std::string& name_after(const StoredChange& renaming, const std::string& route) {
  const auto found = std::ranges::find(renaming.renamed, route, [](const auto& pair) { return pair.first; });
  return found == renaming.renamed.end() ? route : found->second;
}

// A renaming that gives a route its own name says that an earlier merge of that route was taken back.
std::string name_after_all(std::span<const StoredChange* const> renamings, std::string route,
                           bool may_return) {
  std::vector<std::string> former;
  for (const StoredChange* renaming : renamings) {
    const auto returning = std::ranges::find_if(former, [&](const std::string& name) {
      return may_return && std::ranges::count(renaming->renamed, std::pair(name, name)) > 0;
    });
    std::string name = returning != former.end() ? *returning : name_after(*renaming, route);
    if (name != route) former.push_back(route);
    // A name that another route has had since is that one's to return to.
    for (const auto& [from, to] : renaming->renamed) {
      if (from == to || from == route) continue;
      std::erase(former, from);
      std::erase(former, to);
    }
    route = std::move(name);
  }
  return route;
}

// Returns whether it named one of the routes.
bool rename_in(StoredChange& change, std::span<const StoredChange* const> renamings) {
  bool has_changed = false;
  const auto rename = [&](std::string& route) {
    std::string name = name_after_all(renamings, route, !is_switch(change.kind));
    if (name == route) return;
    route = std::move(name);
    has_changed = true;
  };
  if (change.route) rename(*change.route);
  rename(change.details.name);
  rename(change.details.parent);
  std::ranges::for_each(change.overruled, rename);
  std::ranges::sort(change.overruled);
  return has_changed;
}

bool affects_earlier_entries(Kind kind) {
  return kind == Kind::kUndo || kind == Kind::kRollBack || is_final(kind);
}

}  // namespace

Record::Record(Entry given) : entry(std::move(given)) {
  constexpr std::size_t kBytesOfOne = std::size_t{16} << 10;
  const std::string encoded = encode(entry.change);
  digest = fast_hash(encoded, static_cast<std::uint64_t>(entry.time));
  weight += encoded.size() / kBytesOfOne;
}

ChangeLog with_entry(ChangeLog log, Entry entry) {
  log.push_back(std::make_shared<const Record>(std::move(entry)));
  return log;
}

ChangeLog with_next(const ChangeLog& log, Entry entry) {
  entry.number = log.empty() ? 1 : log.back()->entry.number + 1;
  return with_entry(log, std::move(entry));
}

std::size_t place_after(const ChangeLog& log, std::int64_t number) {
  return log.partition_point([&](const auto& record) { return record->entry.number <= number; });
}

std::optional<std::size_t> place_of_entry(const ChangeLog& log, std::int64_t number) {
  const std::size_t after = place_after(log, number);
  if (after == 0 || log[after - 1]->entry.number != number) return std::nullopt;
  return after - 1;
}

bool is_lesson(Kind kind) {
  return kind == Kind::kExample || kind == Kind::kRemoveExample || kind == Kind::kRoute ||
         kind == Kind::kRemoveRoute;
}

bool is_feedback(Kind kind) {
  return kind == Kind::kExample || kind == Kind::kOutcome;
}

bool is_switch(Kind kind) {
  return kind == Kind::kSwitchOff || kind == Kind::kSwitchOn;
}

bool is_final(Kind kind) {
  return kind == Kind::kErase || kind == Kind::kRename;
}

bool has_text_of(const Erasure& erasure, StoredChange change) {
  return erasure.erase_from(change);
}

std::optional<ChangeLog> without_erased(const ChangeLog& log, std::span<const StoredErasure> latest_first) {
  std::vector<Entry> entries(log.size());
  Erasure later;
  bool has_changed = false;
  for (std::size_t place = log.size(); place-- > 0;) {
    Entry& entry = entries[place] = log[place]->entry;
    for (; !latest_first.empty() && latest_first[0].until >= entry.time;
         latest_first = latest_first.subspan(1))
      later.add(latest_first[0].record);
    if (!later.empty() && later.erase_from(entry.change)) has_changed = true;
  }
  if (!has_changed) return std::nullopt;
  ChangeLog rewritten;
  for (Entry& entry : entries) rewritten = with_entry(std::move(rewritten), std::move(entry));
  return rewritten;
}

std::uint64_t chained(std::uint64_t key, std::uint64_t value) {
  const fmt::format_int digits(value);
  return fast_hash({digits.data(), digits.size()}, key);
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

ResolvedLog::ResolvedLog(ChangeLog whole) : log(std::move(whole)) {
  const auto all_erased = std::make_shared<Erasure>();
  for (std::size_t place = 0; place < log.size(); ++place) {
    const StoredChange& change = log[place]->entry.change;
    if (change.kind == Kind::kRename) renamings_.push_back(place);
    if (change.kind != Kind::kErase) continue;
    all_erased->add(change);
    erased_digest = chained(erased_digest, log[place]->digest);
  }
  erased = all_erased;
  const std::vector<bool> is_undone = undone_entries(log, true);
  // A rollback must not send traffic to a route that was switched off in the same incident.
  const std::vector<bool> is_switch_undone = undone_entries(log, false);
  for (std::size_t place = 0; place < log.size(); ++place) {
    const Kind kind = log[place]->entry.change.kind;
    add(!is_final(kind) && (is_switch(kind) ? is_switch_undone : is_undone)[place]);
  }
}

// Whoever rewrites an entry makes new records of all, so the last one stands for those before it.
ResolvedLog ResolvedLog::updated_to(ChangeLog other) const {
  const std::size_t known = log.size();
  const auto is_plain = [](const auto& record) {
    return !affects_earlier_entries(record->entry.change.kind);
  };
  if (other.size() < known || (known > 0 && other[known - 1] != log.back()) ||
      !std::ranges::all_of(other.from(known), is_plain))
    return ResolvedLog(std::move(other));
  ResolvedLog next = *this;
  next.log = std::move(other);
  while (next.resolutions.size() < next.log.size()) next.add(false);
  return next;
}

std::shared_ptr<const Record> ResolvedLog::record_now(std::size_t place) const {
  if (renamings_.empty() || renamings_.back() < place) return log[place];
  std::vector<const StoredChange*> later;
  for (const std::size_t renaming : renamings_) {
    if (renaming > place) later.push_back(&log[renaming]->entry.change);
  }
  Entry entry = log[place]->entry;
  return rename_in(entry.change, later) ? std::make_shared<const Record>(std::move(entry)) : log[place];
}

std::map<std::string, std::string> ResolvedLog::former_names() const {
  std::map<std::string, std::string> names;
  for (const std::size_t place : renamings_) {
    const StoredChange& renaming = log[place]->entry.change;
    for (auto& [former, name] : names) name = name_after(renaming, name);
    for (const auto& [former, name] : renaming.renamed) names[former] = name;
  }
  return names;
}

// Resolves the next entry of the log.
void ResolvedLog::add(bool is_undone) {
  const std::size_t place = resolutions.size();
  const Entry& entry = log[place]->entry;
  const StoredChange& change = entry.change;
  const Kind kind = change.kind;
  Resolution resolution{entry.waits ? Status::kWaiting : Status::kApplied,
                        entry.waits ? last_applied() : entry.number};
  if (is_undone) resolution.status = Status::kUndone;
  if (has_lost_its_text(change)) resolution.status = Status::kErased;
  if (change.served) sample_labels.push_back(place);
  if (resolution.status == Status::kWaiting) waiting[entry.key] += log[place]->weight;
  if (resolution.status == Status::kApplied) {
    if (is_lesson(kind)) add_lesson(place, entry.number, resolution);
    if (kind == Kind::kSwitchOff) switched_off.emplace(change.route.value_or(""), place);
    if (kind == Kind::kSwitchOn) switched_off.erase(change.route.value_or(""));
    if (kind == Kind::kRename) rename_switches(change);
    if (kind == Kind::kRefit) refits.push_back({log[place], place, entry.number});
    if (kind == Kind::kFreeze || kind == Kind::kRollBack || kind == Kind::kThaw) frozen = kind != Kind::kThaw;
    if (kind == Kind::kApprove) {
      for (const std::int64_t number : change.entries) approve(number, entry.number);
    }
  }
  resolutions.push_back(resolution);
}

void ResolvedLog::add_lesson(std::size_t place, std::int64_t since, Resolution& resolution) {
  AppliedEntry step{record_now(place), place, since};
  step.chain = chained(lessons.empty() ? 0 : lessons.back().chain, step.record->digest);
  if (step.record->entry.change.kind != Kind::kExample) {
    step.run = lessons.size() + 1;
  } else if (!lessons.empty()) {
    step.run = lessons.back().run;
  }
  resolution.lesson = lessons.size();
  lessons.push_back(std::move(step));
}

void ResolvedLog::approve(std::int64_t number, std::int64_t approval) {
  const std::optional<std::size_t> place = place_of_entry(log, number);
  if (!place || *place >= resolutions.size() || resolutions[*place].status != Status::kWaiting) return;
  Resolution resolution{Status::kApplied, resolutions[*place].version};
  if (is_lesson(log[*place]->entry.change.kind)) add_lesson(*place, approval, resolution);
  resolutions.set(*place, resolution);
  waiting[log[*place]->entry.key] -= log[*place]->weight;
}

// Routes that are merged are off if any of them was.
void ResolvedLog::rename_switches(const StoredChange& renaming) {
  for (const auto& [route, place] : std::exchange(switched_off, {}))
    switched_off.emplace(name_after(renaming, route), place);
}

}  // namespace turnout::serving::live
