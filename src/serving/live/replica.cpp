// RouteRenames a shared store, and writing to it. Only the store's check that a commit comes at the true end
// of the log keeps replicas alike; taking turns merely keeps a slow change from being overtaken for ever.
#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "routing/router/view.h"
#include "serving/live/eraser.h"
#include "serving/live/replay/serialization.h"
#include "serving/live/state.h"

namespace turnout::serving {
namespace {

using live::ChangeLog;
using live::LogReplayer;
using live::ReplayResult;
using live::ResolvedLog;
using live::View;

constexpr std::chrono::milliseconds kBetweenPolls{500};
constexpr std::chrono::seconds kAfterFailure{5};
constexpr SharedStore::LockTerms kTurn{.wait = std::chrono::seconds(5), .lease = std::chrono::seconds(20)};

template <typename Unloadable, typename Load>
auto from_store(const Load& load) {
  try {
    return load();
  } catch (const StoreError&) {
    throw;
  } catch (const Error& error) {
    throw Unloadable(error.what());
  }
}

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

void LiveRouter::State::until_not_overtaken(const std::function<void()>& work) {
  constexpr int kMaxTries = 50;
  for (int tries = 1;; ++tries) {
    try {
      return work();
    } catch (const Overtaken&) {
      if (tries == kMaxTries) throw;
    }
  }
}

void LiveRouter::State::complain(Attempt& fault, std::string_view reason) {
  const std::string message = fmt::format("stays at version {}: {}", view()->snapshot->version, reason);
  {
    const std::scoped_lock lock(reading);
    if (fault.message == message) return;
    fault = {Attempt::Outcome::kRefused, record_time(), message};
  }
  say(message);
}

void LiveRouter::State::forget(Attempt& fault) {
  const std::scoped_lock lock(reading);
  fault = {};
}

void LiveRouter::State::follow() {
  for (; !stopping; store_changed->wait(kBetweenPolls)) {
    try {
      const std::scoped_lock lock(committing);
      read_store();
      forget(reading_fault);
      commit_held();
    } catch (const StoreUnreachable&) {
      continue;  // the store has said so
    } catch (const StoreFull&) {
      continue;
    } catch (const std::exception& error) {
      complain(reading_fault, fmt::format("cannot read its changes: {}", error.what()));
    }
  }
}

void LiveRouter::State::keep_learning() {
  for (bool has_failed = false; !stopping; fell_behind.wait(has_failed ? kAfterFailure : kBetweenPolls)) {
    const std::scoped_lock lock(teaching);
    try {
      learn();
      put_file_back();
      has_failed = false;
      forget(learning_fault);
    } catch (const Overtaken&) {
      store_changed->notify();
    } catch (const StoreUnreachable&) {
      continue;
    } catch (const std::exception& error) {
      has_failed = true;
      if (!stopping) complain(learning_fault, error.what());
    }
  }
}

std::optional<std::string> LiveRouter::State::try_to_catch_up() {
  try {
    catch_up();
    return std::nullopt;
  } catch (const Unloadable& error) {
    return error.what();
  }
}

void LiveRouter::State::catch_up() {
  until_not_overtaken([this] {
    {
      const std::scoped_lock lock(committing);
      read_store();
      if (!is_behind) return;
    }
    const std::scoped_lock lock(teaching);
    learn();
  });
}

void LiveRouter::State::read_store() {
  SharedStore::Tail tail = shared->tail(options.name, head);
  if (tail.head == head && tail.entries.empty()) return;
  const std::int64_t kept = tail.head.last - std::ssize(tail.entries);
  if (kept > std::ssize(head_log) || (!tail.entries.empty() && tail.entries[0].number != kept + 1))
    fail<StoreError>("the store lacks some of its entries; restore it from a copy");
  if (const std::int64_t count = count_surviving(head_log, kept, tail.entries);
      count < std::ssize(head_log)) {
    say(
        fmt::format("the store's log went back from entry {} to {}, as after a restore or a failover; the "
                    "later changes are lost",
                    head_log.size(), count));
  }
  head_log.truncate(kept);
  for (Entry& entry : tail.entries)
    head_log.push_back(std::make_shared<const live::Record>(std::move(entry)));
  head = std::move(tail.head);
  show(view());
}

// Switches need no teaching, and so go in force at once, even ahead of entries that do. The version then
// stays that of what has been taught.
void LiveRouter::State::show(std::shared_ptr<const View> state) {
  const std::size_t count = state->log().size();
  const bool is_stale = head.file.empty() && !head.is_open_to(state->file);  // an erasure took the file out
  is_behind = is_stale || head.file != taught_file || count > head_log.size() ||
              (count > 0 && head_log[count - 1] != state->log().back());
  ChangeLog log = state->log();
  for (const auto& record : head_log.from(std::min(count, head_log.size()))) {
    if (live::is_switch(record->entry.change.kind)) {
      log.push_back(record);
    } else {
      is_behind = true;
    }
  }
  with_switches = log.size() == count ? state : std::make_shared<const View>(state->with(std::move(log)));
  if (!is_behind) state = with_switches;
  std::shared_ptr<Snapshot> early;
  if (is_behind || !held.empty()) {
    early = std::make_shared<Snapshot>(*state->snapshot);
    early->switched_off = with_held().snapshot->switched_off;
  }
  publish(std::move(state), std::move(early));
  is_behind ? fell_behind.notify() : forget(learning_fault);
}

void LiveRouter::State::learn() {
  std::unique_lock lock(committing);
  if (!is_behind) return;
  ChangeLog log = head_log;
  const SharedStore::Head goal = head;
  lock.unlock();

  const std::shared_ptr<const View> before = view();
  if (goal.file.empty() && !goal.is_open_to(before->file)) {
    fail<Unloadable>(
        "an erasure has taken the router's file out of the store; start a replica that has that file, or ask "
        "this one to reload");
  }
  FileVersion next{before->file, replayer};
  const bool has_new_file = !goal.file.empty() && goal.file != taught_file;
  if (has_new_file && goal.file == replayer.file().checksum()) {
    next.name = goal.file_note;
  } else if (has_new_file) {
    next =
        from_store<Unloadable>([&] { return stored_edition(goal, runtime, {&replayer.file().router(), 1}); });
  }
  live::StoredStates stored_states = shelf_for(next.replayer.file(), goal.fit);
  if (has_new_file) stored_states.snapshot = checkpointer.stored_states(next.replayer.file()).snapshot;
  ResolvedLog resolved = before->resolved.updated_to(std::move(log));
  ReplayResult result = next.replayer.replay(resolved, unless_stopping, stored_states);
  const auto state = std::make_shared<const View>(std::move(resolved), next.name, std::move(result));
  if (!taught_file.empty() && next.name != view()->file)
    say(fmt::format("now at version {}, with another replica's file", state->snapshot->version));

  lock.lock();
  replayer = std::move(next.replayer);
  taught_file = goal.file;
  if (has_new_file) lessons_at_refit = 0;
  show(state);
}

live::ReplayState LiveRouter::State::stored_fit(const std::string& fingerprint,
                                                const live::RouterFile& file) const {
  constexpr const char* kName = "the store's refit";
  std::optional<StoredRouter> fit;
  const auto feed = [&](const ByteSink& sink) {
    return (fit = shared->stored_router(options.name, fingerprint, sink)).has_value();
  };
  return from_store<Unloadable>([&] {
    const std::optional<Safetensors> contents = live::assemble(feed, kName, {&file.router(), 1});
    if (!contents) throw Overtaken();
    live::ReplayState state = live::deserialize(*contents, kName, file);
    if (!fit->note.empty()) state.remarks = live::remarks_in(fit->note);
    return state;
  });
}

// The store keeps the refit that is in force and no other, so none has a text that has been erased.
std::unique_ptr<const LiveRouter::State::PackedFit> LiveRouter::State::fit_to_store(
    const ReplayResult& result) {
  if (known_head().fit == result.fingerprint) return nullptr;
  return std::make_unique<const PackedFit>(result.fingerprint,
                                           result.fit ? live::serialize(*result.fit) : Safetensors());
}

SharedStore::Head LiveRouter::State::known_head() {
  const std::scoped_lock lock(committing);
  return head;
}

ChangeLog LiveRouter::State::known_log() {
  const std::scoped_lock lock(committing);
  return head_log;
}

std::shared_ptr<void> LiveRouter::State::take_turn() {
  std::shared_ptr<void> turn = shared->lock("changing " + options.name, kTurn);
  if (!turn) fail<StoreError>("another replica is busy changing the router; try again");
  return turn;
}

void LiveRouter::State::append(const SharedStore::Commit& commit) {
  std::optional<SharedStore::Head> next = shared->commit(options.name, head, commit);
  if (!next) throw Overtaken();
  head = *std::move(next);
  if (commit.entry) head_log = live::with_next(head_log, *commit.entry);
}

void LiveRouter::State::leave_out(const ResolvedLog& resolved, FileVersion& edition) const {
  const std::vector<std::size_t> rows = edition.replayer.erased_rows(resolved);
  if (rows.empty()) return;
  const live::RouterFile& file = edition.replayer.file();
  edition.replayer = LogReplayer(std::make_shared<const live::RouterFile>(file.without(rows), options.loading,
                                                                          file.contents_without(rows)));
}

void LiveRouter::State::commit_edition(FileVersion& next, const SharedStore::Head& expected,
                                       const std::optional<Entry>& entry) {
  const std::shared_ptr<const View> before = view();
  const ResolvedLog resolved =
      before->resolved.updated_to(entry ? live::with_next(known_log(), *entry) : known_log());
  leave_out(resolved, next);
  ReplayResult result = next.replayer.replay(resolved, unless_stopping);
  const live::RouterFile& file = next.replayer.file();
  const SafetensorsLayout layout(file.contents());
  const std::unique_ptr<const PackedFit> fit = fit_to_store(result);
  const SharedStore::Commit commit{
      entry, StoredRouter{.key = file.checksum(), .note = next.name, .borrowed = layout.pieces},
      fit ? std::optional(fit->stored) : std::nullopt};
  const std::scoped_lock lock(committing);
  // An erasure is of the file in use, which must then be the store's.
  const bool erases = entry && entry->change.kind == StoredChange::Kind::kErase;
  if (head != expected || (erases && is_behind)) throw Overtaken();
  append(commit);
  replayer = next.replayer;
  taught_file = head.file;
  show(std::make_shared<const View>(before->resolved.updated_to(head_log), next.name, std::move(result)));
}

// The store's copy of the file is written again without the text, under the same name.
void LiveRouter::State::erase_everywhere(const Entry& entry) {
  Erasure erasure;
  erasure.add(entry.change);
  if (replayer.file().rows_with(erasure).empty()) {
    teach_and_commit(entry);
    return;
  }
  FileVersion next{view()->file, replayer};
  commit_edition(next, known_head(), entry);
}

// A replica that does not serve this router cannot take a text out of its file, and so takes out the file. An
// inherited erasure leaves the text in it.
void LiveRouter::State::put_file_back() {
  constexpr std::chrono::minutes kLease{10};
  const SharedStore::Head stored = known_head();
  const std::shared_ptr<const View> now = view();
  // A route that loses its description may get one from its name, which may match again.
  const bool has_erased_example = std::ranges::any_of(now->result.erased_rows, [&](std::size_t row) {
    return routing::examples_of(now->result.file->router()).origin(row) == routing::Origin::kExample;
  });
  if (stored.file_note != now->file || (!stored.file.empty() && !has_erased_example)) return;
  const auto alone = shared->lock("putting back " + options.name, {.wait = {}, .lease = kLease});
  const auto no_erasing = shared->lock(Eraser::kLock, {.wait = {}, .lease = kLease, .is_exclusive = false});
  FileVersion next{now->file, replayer};
  if (alone && no_erasing && (stored.file.empty() || stored.file == taught_file))
    commit_edition(next, stored);
}

}  // namespace turnout::serving
