#include "serving/live/live_router.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "base/utf8.h"
#include "serving/live/state.h"

namespace turnout::serving {
namespace {

using Kind = StoredChange::Kind;
using Status = EntryState::Status;
using live::ChangeLog;
using live::ReplayResult;
using live::ResolvedLog;
using live::View;
using live::with_entry;
using live::with_next;

void check_room_to_wait(const ResolvedLog& resolved, const std::string& key, std::size_t most) {
  const auto found = resolved.waiting.find(key);
  if (found == resolved.waiting.end() || found->second < most) return;
  fail<TooManyWaiting>(
      "this key has as much feedback waiting as it may ({}); an admin must approve or decline some first",
      most);
}

}  // namespace

// A change that would have no effect at all is refused. Of an approval's entries, one must have some.
void LiveRouter::State::refuse_if_set_aside(const View& next) {
  const Entry& entry = next.log().back()->entry;
  const Kind kind = entry.change.kind;
  if (next.last_switch && (kind == Kind::kSwitchOff || kind == Kind::kRemoveRoute))
    fail<StateConflict>("this would leave no route switched on; switch another on first");
  if (const EntryState state = next.state(next.log().size() - 1); state.status == Status::kSetAside) {
    if (kind == Kind::kRefit) fail<StateConflict>("{}", state.reason);
    fail<UsageError>("{}", state.reason);
  }
  if (kind != Kind::kApprove) return;
  const auto state_of = [&](std::int64_t number) {
    return next.state(*live::place_of_entry(next.log(), number));
  };
  if (std::ranges::all_of(entry.change.entries,
                          [&](std::int64_t number) { return state_of(number).status == Status::kSetAside; }))
    fail<StateConflict>("entry {} cannot be approved: {}", entry.change.entries[0],
                        state_of(entry.change.entries[0]).reason);
}

LiveRouter::State::State(LiveOptions given, Store& kept_in, const Runtime& how,
                         const std::vector<Router>& peers, Log logger)
    : options(std::move(given)),
      store(kept_in),
      runtime{how.threads},
      log_line(std::move(logger)),
      tried(stamp_of_file()),
      checkpointer(store, options.name, options.snapshot_every, [this] {
        const std::scoped_lock lock(reading);
        return served == published->snapshot ? published : nullptr;  // none while it is behind
      }) {
  start(how, peers);
}

void LiveRouter::State::say(std::string_view line) const {
  if (log_line) log_line(fmt::format("router {}: {}", printable(options.name), printable(line)));
}

ChangeLog LiveRouter::State::stored_log() const {
  constexpr std::size_t kEntriesInTask = 4096;
  std::vector<Entry> entries = store.entries(options.name);
  std::vector<std::shared_ptr<const live::Record>> records(entries.size());
  ThreadPool(entries.size() > kEntriesInTask ? runtime.threads : 1)
      .for_ranges(entries.size(), kEntriesInTask, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i)
          records[i] = std::make_shared<const live::Record>(std::move(entries[i]));
      });
  ChangeLog stored;
  for (auto& record : records) stored.push_back(std::move(record));
  return stored;
}

std::shared_ptr<const View> LiveRouter::State::view() const {
  const std::scoped_lock lock(reading);
  return published;
}

void LiveRouter::State::publish(std::shared_ptr<const View> next, std::shared_ptr<const Snapshot> snapshot) {
  if (!snapshot) snapshot = next->snapshot;
  const std::scoped_lock lock(reading);
  published.swap(next);  // the old ones are freed outside the lock
  served.swap(snapshot);
  view_changed.notify();
}

live::StoredStates LiveRouter::State::shelf_for(const live::RouterFile& file,
                                                const std::string& stored_key) const {
  if (shared == nullptr) return {checkpointer.stored_states(file).fit};
  return {[this, &file, stored_key](const std::string& fingerprint) {
    return fingerprint == stored_key ? std::optional(stored_fit(fingerprint, file)) : std::nullopt;
  }};
}

// Most changes leave the keeper nothing to do, and cost the store no call.
void LiveRouter::State::keep() {
  constexpr std::chrono::minutes kLookAgain{1};
  std::string done;
  std::string fault;
  for (std::chrono::steady_clock::time_point last; !stopping; view_changed.wait(kLookAgain)) {
    std::string wanted;
    {
      const std::scoped_lock lock(reading);
      if (served != published->snapshot) continue;
      const ReplayResult& result = published->result;
      wanted =
          fmt::format("{} {} {}", result.file->checksum(), result.settled ? result.settled->position.key : 0,
                      published->resolved.erased_digest);
    }
    if (wanted == done && std::chrono::steady_clock::now() - last < kLookAgain) continue;
    done = std::move(wanted);
    last = std::chrono::steady_clock::now();
    try {
      checkpointer.update();
      fault.clear();
    } catch (const StoreUnreachable&) {
      continue;  // the store has said so
    } catch (const std::exception& error) {
      if (std::exchange(fault, error.what()) != error.what())
        say(fmt::format("its snapshot or the copy of its file cannot be stored for now: {}", fault));
    }
  }
}

void LiveRouter::State::change(const std::function<void()>& work) {
  in_turn([this] { catch_up(); }, work);
}

void LiveRouter::State::change_file(const std::function<void()>& work) {
  const auto read = [this] {
    const std::scoped_lock lock(committing);
    read_store();
  };
  in_turn(read, work);
}

void LiveRouter::State::in_turn(const std::function<void()>& prepare, const std::function<void()>& work) {
  const std::scoped_lock in_line(awaiting_turn);
  const std::shared_ptr<void> turn = shared != nullptr ? take_turn() : nullptr;
  until_not_overtaken([&] {
    if (shared != nullptr) prepare();
    const std::scoped_lock lock(teaching);
    work();
  });
}

EntryState LiveRouter::State::commit(const ResolvedLog& before, const Entry& entry,
                                     const ReplayResult& result, const PackedFit* fit) {
  if (is_behind) throw Overtaken();
  const std::string file = view()->file;
  refuse_if_set_aside(View(before.updated_to(with_next(before.log, entry)), file, result));
  if (shared != nullptr) {
    append({.entry = entry, .fit = fit != nullptr ? std::optional(fit->stored) : std::nullopt});
    show(std::make_shared<const View>(before.updated_to(head_log), file, result));
  } else {
    const ChangeLog log = with_entry(before.log, store.append(options.name, entry));
    publish(std::make_shared<const View>(before.updated_to(log), file, result));
  }
  return view()->state(before.log.size());
}

// One that is objected to already must be open to repair, in as many steps as that takes.
void LiveRouter::State::refuse_if_objected_to(const Router& before, const Router& after) const {
  if (!options.why_unusable || options.why_unusable(before)) return;
  if (const std::optional<std::string> why = options.why_unusable(after)) fail<StateConflict>("{}", *why);
}

EntryState LiveRouter::State::teach_and_commit(const Entry& entry) {
  const std::shared_ptr<const View> before = view();
  ReplayResult result = before->result;
  if (entry.waits) {
    live::ReplayState trial{result.state.router};
    live::apply_examples(replayer.file(), std::array{&entry}, 0, trial, {});
    if (!trial.remarks.empty()) fail<UsageError>("{}", trial.remarks[0].reason);
  } else {
    result = replayer.replay(before->resolved.updated_to(with_next(before->log(), entry)), unless_stopping,
                             shelf_for(replayer.file(), known_head().fit));
    if (entry.change.kind != Kind::kErase)
      refuse_if_objected_to(before->snapshot->router, result.state.router);
  }
  const std::unique_ptr<const PackedFit> fit = shared != nullptr ? fit_to_store(result) : nullptr;
  const std::scoped_lock lock(committing);
  const std::shared_ptr<const View> now = view();
  return commit(now->resolved, entry, result, fit.get());
}

EntryState LiveRouter::State::switch_route(const StoredChange& change, const Author& author) {
  const std::scoped_lock lock(committing);
  if (shared != nullptr) return switch_everywhere(change, author);
  const std::shared_ptr<const View> now = view();
  return commit(now->resolved,
                {.time = record_time(), .key = author.key, .change = live::checked(change, *now)},
                now->result);
}

void LiveRouter::State::erase_alone(const Entry& entry) {
  ChangeLog log = stored_log();  // the store has rewritten entries
  const ReplayResult result = replayer.replay(ResolvedLog(with_next(log, entry)), unless_stopping);
  const std::scoped_lock no_switches(committing);
  const std::shared_ptr<const View> now = view();
  for (const auto& record : now->log().from(log.size())) log.push_back(record);
  commit(ResolvedLog(log), entry, result);
}

LiveRouter::LiveRouter(LiveOptions options, Store& store, const Runtime& runtime,
                       const std::vector<Router>& peers, Log log)
    : state_(std::make_unique<State>(std::move(options), store, runtime, peers, std::move(log))) {
  state_->keeper_thread = std::thread(&State::keep, state_.get());
  if (!state_->unoffered.empty()) state_->offerer = std::thread(&State::keep_offering, state_.get());
  if (state_->options.watch_every.count() > 0) state_->watcher = std::thread(&State::watch, state_.get());
  if (!state_->options.validation.empty())
    state_->budget_watcher = std::thread(&State::watch_budget, state_.get());
  if (state_->shared == nullptr) return;
  state_->follower = std::thread(&State::follow, state_.get());
  state_->learner = std::thread(&State::keep_learning, state_.get());
}

LiveRouter::~LiveRouter() {
  {
    const std::scoped_lock lock(state_->reading);
    state_->stopping = true;
  }
  state_->wake.notify_all();
  state_->store_changed->notify();
  state_->fell_behind.notify();
  state_->view_changed.notify();
  for (std::thread* thread : {&state_->watcher, &state_->offerer, &state_->refitter, &state_->follower,
                              &state_->learner, &state_->keeper_thread, &state_->budget_watcher}) {
    if (thread->joinable()) thread->join();
  }
}

const LiveOptions& LiveRouter::options() const {
  return state_->options;
}

std::shared_ptr<const Snapshot> LiveRouter::snapshot() const {
  const std::scoped_lock lock(state_->reading);
  return state_->served;
}

void LiveRouter::catch_up() {
  try {
    if (state_->shared != nullptr) state_->catch_up();
  } catch (const StoreError&) {
    return;  // what it has is served on, and a change finds out for itself
  }
}

EntryState LiveRouter::submit(const StoredChange& change, const Author& author) {
  State& state = *state_;
  if (live::is_switch(change.kind)) return state.switch_route(change, author);
  EntryState result;
  state.change([&] {
    const std::shared_ptr<const View> view = state.view();
    Entry entry{.time = record_time(), .key = author.key, .change = live::checked(change, *view)};
    entry.waits = entry.change.kind == Kind::kExample &&
                  (view->resolved.frozen || (state.options.needs_approval && !author.trusted));
    if (entry.waits && !author.trusted)
      check_room_to_wait(view->resolved, author.key, state.options.most_waiting);
    entry.change.overruled = state.replayer.file().other_labels(entry.change);
    entry.change.was_wrong = live::gets_wrong(view->snapshot->router, entry.change);
    result = state.teach_and_commit(entry);
    if (!entry.waits) state.refit_if_due();
  });
  return result;
}

EntryState LiveRouter::undo_by_key(const std::string& key, std::int64_t since, std::int64_t until,
                                   const Author& author) {
  EntryState result;
  state_->change([&] {
    result = state_->teach_and_commit({.time = record_time(),
                                       .key = author.key,
                                       .change = live::undo_of_key(key, since, until, *state_->view())});
  });
  return result;
}

std::vector<EntryState> LiveRouter::history(std::int64_t after, std::size_t limit,
                                            std::optional<Status> status) const {
  const std::shared_ptr<const View> view = state_->view();
  const ChangeLog& log = view->log();
  std::size_t place = live::place_after(log, after);
  std::vector<EntryState> states;
  for (; place < log.size() && states.size() < limit; ++place) {
    if (!status || view->status(place) == *status) states.push_back(view->state(place));
  }
  return states;
}

std::size_t LiveRouter::erase(const Erasure& erasure) {
  State& state = *state_;
  const Entry entry{.time = record_time(), .change = erasure.record()};
  std::size_t in_file = 0;
  state.change([&] {
    // A refit may have been committed since the store erased the text, with that among its validation
    // examples.
    const auto has_it = [&](const live::AppliedEntry& refit) {
      return live::has_text_of(erasure, refit.record->entry.change);
    };
    if (const std::shared_ptr<const View> now = state.view();
        std::ranges::any_of(now->resolved.refits.from(0), has_it))
      state.store.erase(erasure);
    in_file = state.replayer.file().rows_with(erasure).size();
    state.shared != nullptr ? state.erase_everywhere(entry) : state.erase_alone(entry);
    state.checkpointer.clean();
  });
  return in_file;
}

std::size_t LiveRouter::count_in_file(const Erasure& erasure) const {
  const std::shared_ptr<const View> view = state_->view();
  return std::ranges::count_if(view->result.file->rows_with(erasure), [&](std::size_t row) {
    return !std::ranges::binary_search(view->result.erased_rows, row);
  });
}

Attempt LiveRouter::reload() {
  return state_->reload();
}

bool LiveRouter::start_refit() {
  return state_->start_refit();
}

Attempt LiveRouter::last_reload() const {
  const std::scoped_lock lock(state_->reading);
  for (const Attempt* fault : {&state_->reading_fault, &state_->learning_fault}) {
    if (fault->outcome != Attempt::Outcome::kNone) return *fault;
  }
  return state_->last_reload;
}

std::optional<double> LiveRouter::routed_error() const {
  const std::scoped_lock lock(state_->reading);
  return state_->routed_error;
}

bool LiveRouter::is_stuck() const {
  const std::scoped_lock lock(state_->reading);
  return state_->reading_fault.outcome != Attempt::Outcome::kNone ||
         state_->learning_fault.outcome != Attempt::Outcome::kNone;
}

Attempt LiveRouter::last_refit() const {
  const std::scoped_lock lock(state_->reading);
  return state_->last_refit;
}

}  // namespace turnout::serving
