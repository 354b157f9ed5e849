#include "serving/live/log_tail.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::serving::live {
namespace {

// How many of the known entries the store still has. Erasing changes an entry, but never its time.
std::int64_t count_surviving(const ChangeLog& known, std::int64_t kept, const std::vector<Entry>& later) {
  std::int64_t count = kept;
  for (const Entry& entry : later) {
    if (count == std::ssize(known) || known[count]->entry.time != entry.time) break;
    ++count;
  }
  return count;
}

}  // namespace

void retry_on_conflict(const std::function<void()>& work) {
  constexpr int kMaxTries = 50;
  for (int tries = 1;; ++tries) {
    try {
      return work();
    } catch (const WriteConflict&) {
      if (tries == kMaxTries) throw;
    }
  }
}

void LogTail::report_fault(Fault fault, std::string_view reason) {
  const std::string message = fmt::format("stays at version {}: {}", view()->snapshot->version, reason);
  const bool is_new = faults_.with_lock([&](auto& faults) {
    std::optional<Attempt>& last = faults[static_cast<std::size_t>(fault)];
    if (last && last->message == message) return false;
    last = Attempt{Attempt::Outcome::kRefused, record_time(), message};
    return true;
  });
  if (is_new) context_.log(message);
}

void LogTail::clear_fault(Fault fault) {
  faults_.with_lock([fault](auto& faults) { faults[static_cast<std::size_t>(fault)].reset(); });
}

std::optional<Attempt> LogTail::fault() const {
  const auto [reading, applying] = faults_.get();
  return reading ? reading : applying;
}

std::pair<LogTail::Known, std::shared_ptr<const View>> LogTail::known_and_view() const {
  const std::scoped_lock lock(mutex_);
  return {known_, view()};
}

SharedStore::Head LogTail::head() const {
  const std::scoped_lock lock(mutex_);
  return known_.head;
}

ResolvedLog LogTail::resolved() const {
  return context_.shared != nullptr ? view()->resolved.updated_to(known().log) : view()->resolved;
}

bool LogTail::poll() {
  const std::scoped_lock lock(mutex_);
  read_store();
  return known_.is_behind;
}

EntryState LogTail::switch_route(const StoredChange& change, const Author& author) {
  const std::scoped_lock lock(mutex_);
  if (context_.shared != nullptr) return switch_everywhere(change, author);
  const std::shared_ptr<const View> now = view();
  return commit_on(now->resolved, {.time = record_time(), .key = author.key, .change = checked(change, *now)},
                   now->result);
}

void LogTail::commit_held_switches() {
  const std::scoped_lock lock(mutex_);
  commit_held();
}

EntryState LogTail::commit(const Entry& entry, const ReplayResult& result,
                           const std::optional<StoredRouter>& fit) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<const View> now = view();
  return commit_on(now->resolved, entry, result, fit);
}

void LogTail::commit_erasure(ChangeLog log, const Entry& entry, const ReplayResult& result) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<const View> now = view();
  for (const auto& record : now->log().from(log.size())) log.push_back(record);  // switches that came since
  commit_on(ResolvedLog(std::move(log)), entry, result);
}

void LogTail::commit_file(const SharedStore::Commit& commit, const SharedStore::Head& expected,
                          const std::string& name, ReplayResult result) {
  const std::scoped_lock lock(mutex_);
  // An erasure rewrites the file in use, which must then be the store's.
  const bool erases = commit.entry && commit.entry->change.kind == StoredChange::Kind::kErase;
  if (known_.head != expected || (erases && known_.is_behind)) throw WriteConflict();
  append(commit);
  known_.applied_file = known_.head.file;
  show(std::make_shared<const View>(view()->resolved.updated_to(known_.log), name, std::move(result)));
}

void LogTail::replace_local_file(
    const std::function<std::shared_ptr<const View>(const ResolvedLog&)>& store_file) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const View> next = store_file(view()->resolved);
  known_.applied_file = next->file;
  show(std::move(next));
}

void LogTail::publish(const std::string& file_key, std::shared_ptr<const View> next) {
  const std::scoped_lock lock(mutex_);
  known_.applied_file = file_key;
  show(std::move(next));
}

void LogTail::forget(std::span<const StoredErasure> erasures, std::shared_ptr<const View> next,
                     bool is_new_file) {
  const std::scoped_lock lock(mutex_);
  if (std::optional<ChangeLog> log = without_erased(known_.log, erasures)) known_.log = *std::move(log);
  if (is_new_file) known_.applied_file.clear();
  show(next ? std::move(next) : view());
}

EntryState LogTail::commit_on(const ResolvedLog& before, const Entry& entry, const ReplayResult& result,
                              const std::optional<StoredRouter>& fit) {
  if (known_.is_behind) throw WriteConflict();
  const std::string file = view()->file;
  refuse_if_set_aside(View(before.with(entry), file, result));
  ChangeLog log;
  if (context_.shared != nullptr) {
    append({.entry = entry, .fit = fit});
    log = known_.log;
  } else {
    log = with_entry(before.log, context_.store.append(context_.options.name, entry));
  }
  show(std::make_shared<const View>(before.updated_to(std::move(log)), file, result));
  return view()->state(before.log.size());
}

// Switches go in force even ahead of entries that have yet to be replayed. The version then stays that of
// what has been replayed.
void LogTail::show(std::shared_ptr<const View> applied) {
  if (context_.shared == nullptr) {
    published_.set({applied, applied->snapshot});
    return view_changed.notify();
  }
  auto& [head, log, applied_file, is_behind] = known_;
  const std::size_t count = applied->log().size();
  const bool is_taken_out = head.file.empty() && !head.is_open_to(applied->file);  // by an erasure
  is_behind = is_taken_out || head.file != applied_file || count > log.size() ||
              (count > 0 && log[count - 1] != applied->log().back());
  ChangeLog longer = applied->log();
  for (const auto& record : log.from(std::min(count, log.size()))) {
    if (is_switch(record->entry.change.kind)) {
      longer.push_back(record);
    } else {
      is_behind = true;
    }
  }
  with_switches_ =
      longer.size() == count ? applied : std::make_shared<const View>(applied->with(std::move(longer)));
  if (!is_behind) applied = with_switches_;
  std::shared_ptr<const Snapshot> snapshot = applied->snapshot;
  if (is_behind || !held_.empty()) {
    Snapshot early = *snapshot;
    early.switched_off = with_held().snapshot->switched_off;
    snapshot = std::make_shared<const Snapshot>(std::move(early));
  }
  published_.set({std::move(applied), std::move(snapshot)});
  view_changed.notify();
  is_behind ? fell_behind.notify() : clear_fault(Fault::kApplying);
}

void LogTail::read_store() {
  SharedStore::Tail tail = context_.shared->tail(context_.options.name, known_.head);
  if (tail.head == known_.head && tail.entries.empty()) return;
  ChangeLog& log = known_.log;
  const std::int64_t kept = tail.head.last - std::ssize(tail.entries);
  if (kept > std::ssize(log) || (!tail.entries.empty() && tail.entries[0].number != kept + 1))
    fail<StoreError>("the store lacks some of its entries; restore it from a copy");
  if (const std::int64_t count = count_surviving(log, kept, tail.entries); count < std::ssize(log)) {
    context_.log(
        fmt::format("the store's log went back from entry {} to {}, as after a restore or a failover; the "
                    "later changes are lost",
                    log.size(), count));
  }
  log.truncate(kept);
  for (Entry& entry : tail.entries) log.push_back(std::make_shared<const Record>(std::move(entry)));
  known_.head = std::move(tail.head);
  show(view());
}

void LogTail::append(const SharedStore::Commit& commit) {
  std::optional<SharedStore::Head> next = context_.shared->commit(context_.options.name, known_.head, commit);
  if (!next) throw WriteConflict();
  known_.head = *std::move(next);
  if (commit.entry) known_.log = with_next(known_.log, *commit.entry);
}

// An operator can stop a route's traffic even without the database: the switch-off is then held here.
EntryState LogTail::switch_everywhere(const StoredChange& change, const Author& author) {
  const auto entry_for = [&](const View& now) {
    Entry entry{.time = record_time(), .key = author.key, .change = checked(change, now)};
    refuse_if_set_aside(now.with(with_next(now.log(), entry)));
    return entry;
  };
  try {
    commit_held();
    retry_on_conflict([&] {
      read_store();
      append({.entry = entry_for(*with_switches_)});
    });
  } catch (const StoreError& error) {
    if (change.kind != StoredChange::Kind::kSwitchOff) throw;
    const Entry entry = entry_for(with_held());
    const std::string route = excerpt(change.route.value_or(""));
    if (std::ranges::count(held_, entry.change, &Entry::change) == 0) {
      held_.push_back(entry);
      show(view());
      context_.log(
          fmt::format("'{}' is switched off on this replica alone, until the store takes that", route));
    }
    fail<StoreUnreachable>(
        "'{}' is now off on this replica, which will store that when it can; meanwhile send this to each of "
        "the others too. {}",
        route, error.what());
  }
  show(view());
  return with_switches_->state(with_switches_->log().size() - 1);
}

// Other replicas may hold the same switch-off, and one entry is enough.
void LogTail::commit_held() {
  while (!held_.empty()) {
    retry_on_conflict([this] {
      read_store();
      if (!with_switches_->resolved.switched_off.contains(held_.front().change.route.value_or("")))
        append({.entry = held_.front()});
    });
    held_.erase(held_.begin());
    show(view());
  }
}

View LogTail::with_held() const {
  ChangeLog log = with_switches_->log();
  for (const Entry& entry : held_) log = with_next(log, entry);
  return with_switches_->with(std::move(log));
}

}  // namespace turnout::serving::live
