#include "live/live_router.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "live/state.h"
#include "router/router_file.h"
#include "router/state.h"

namespace turnout {
namespace {

using Kind = StoredChange::Kind;
using Status = EntryState::Status;
using live::ChangeLog;
using live::Outcome;
using live::Plan;
using live::View;
using live::with_entry;
using live::with_next;

// A change that would have no effect at all is refused. Of an approval's entries, one must have some.
void refuse_if_set_aside(const View& next) {
  const Entry& entry = next.log.back()->entry;
  const Kind kind = entry.change.kind;
  if (next.is_all_off && (kind == Kind::kSwitchOff || kind == Kind::kRemoveRoute))
    fail<StateConflict>("this would leave no route switched on; switch another on first");
  if (const EntryState state = next.state(next.log.size() - 1); state.status == Status::kSetAside) {
    if (kind == Kind::kRefit) fail<StateConflict>("{}", state.reason);
    fail<UsageError>("{}", state.reason);
  }
  if (kind != Kind::kApprove) return;
  const auto state_of = [&](std::int64_t number) {
    return next.state(*live::place_of_entry(next.log, number));
  };
  if (std::ranges::all_of(entry.change.entries,
                          [&](std::int64_t number) { return state_of(number).status == Status::kSetAside; }))
    fail<StateConflict>("entry {} cannot be approved: {}", entry.change.entries[0],
                        state_of(entry.change.entries[0]).reason);
}

}  // namespace

LiveRouter::State::State(LiveOptions given, Store& kept_in, const Runtime& how,
                         const std::vector<Router>& peers, Log logger)
    : options(std::move(given)),
      store(kept_in),
      runtime{how.threads},
      log_line(std::move(logger)),
      tried(stamp_of_file()),
      teacher(load(how, peers)) {
  if (!options.check.empty()) read_examples(options.check);  // so that a fault shows at the start
  if (shared != nullptr) {
    join();
  } else {
    ChangeLog stored = stored_log();
    Outcome outcome = teacher.teach(Plan(stored), {});
    publish(std::make_shared<const View>(std::move(stored), teacher.file().hash(), std::move(outcome)));
  }
  if (const std::size_t count = published->count_set_aside(); count > 0)
    say(fmt::format("{} of its changes are set aside; the list of changes says why", count));
}

void LiveRouter::State::say(std::string_view line) const {
  if (log_line) log_line(fmt::format("router {}: {}", printable(options.name), printable(line)));
}

std::shared_ptr<const live::RouterFile> LiveRouter::State::load(const Runtime& how,
                                                                std::span<const Router> peers) const {
  return std::make_shared<const live::RouterFile>(
      Router::State::to_router(*read_router_file(options.file, options.loading, how, peers)),
      options.loading);
}

ChangeLog LiveRouter::State::stored_log() const {
  ChangeLog stored;
  for (Entry& entry : store.entries(options.name)) stored = with_entry(std::move(stored), std::move(entry));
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

EntryState LiveRouter::State::commit(const ChangeLog& before, const Entry& entry, const Outcome& outcome,
                                     std::optional<StoredRouter> fit) {
  if (is_behind) throw Overtaken();
  const std::string file = view()->file;
  refuse_if_set_aside(View(with_next(before, entry), file, outcome));
  if (shared != nullptr) {
    append({.entry = entry, .fit = std::move(fit)});
    show(std::make_shared<const View>(head_log, file, outcome));
  } else {
    publish(
        std::make_shared<const View>(with_entry(before, store.append(options.name, entry)), file, outcome));
  }
  return view()->state(before.size());
}

EntryState LiveRouter::State::teach_and_commit(const Entry& entry) {
  const std::shared_ptr<const View> before = view();
  Outcome outcome = before->outcome;
  if (entry.waits) {
    live::Taught trial{outcome.taught.router};
    live::teach_one(teacher.file(), entry, 0, trial, {});
    if (!trial.remarks.empty()) fail<UsageError>("{}", trial.remarks.at(0).reason);
  } else {
    const ChangeLog proposed = with_next(before->log, entry);
    outcome = teacher.teach(Plan(proposed), unless_stopping, fit_finder(known_head().fit));
  }
  std::optional<StoredRouter> fit = shared != nullptr ? fit_to_store(outcome) : std::nullopt;
  const std::scoped_lock lock(committing);
  return commit(view()->log, entry, outcome, std::move(fit));
}

EntryState LiveRouter::State::switch_route(const StoredChange& change, const Author& author) {
  const auto entry_for = [&](const View& now) {
    return Entry{.time = record_time(), .key = author.key, .change = live::checked(change, now)};
  };
  const std::scoped_lock lock(committing);
  if (shared == nullptr) {
    const std::shared_ptr<const View> now = view();
    return commit(now->log, entry_for(*now), now->outcome);
  }
  until_not_overtaken([&] {
    read_store();
    const View& now = *with_switches;
    const Entry entry = entry_for(now);
    refuse_if_set_aside(View(with_next(now.log, entry), now.file, now.outcome));
    append({.entry = entry});
  });
  show(view());
  return with_switches->state(with_switches->log.size() - 1);
}

void LiveRouter::State::erase_alone(const Entry& entry) {
  ChangeLog log = stored_log();  // the store has rewritten entries
  const ChangeLog proposed = with_next(log, entry);
  const Outcome outcome = teacher.teach(Plan(proposed), unless_stopping);
  const std::scoped_lock no_switches(committing);
  const std::shared_ptr<const View> now = view();
  for (const auto& record : now->log) {
    if (log.empty() || record->entry.number > log.back()->entry.number) log.push_back(record);
  }
  commit(log, entry, outcome);
}

LiveRouter::LiveRouter(LiveOptions options, Store& store, const Runtime& runtime,
                       const std::vector<Router>& peers, Log log)
    : state_(std::make_unique<State>(std::move(options), store, runtime, peers, std::move(log))) {
  if (!state_->unoffered.empty()) state_->offerer = std::thread(&State::keep_offering, state_.get());
  if (state_->options.watch_every.count() > 0) state_->watcher = std::thread(&State::watch, state_.get());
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
  state_->store_changed->ring();
  state_->fell_behind.ring();
  for (std::thread* thread :
       {&state_->watcher, &state_->offerer, &state_->refitter, &state_->follower, &state_->learner}) {
    if (thread->joinable()) thread->join();
  }
}

const LiveOptions& LiveRouter::options() const {
  return state_->options;
}

std::shared_ptr<const Snapshot> LiveRouter::now() const {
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
    entry.change.overruled = state.teacher.file().other_labels(entry.change);
    entry.change.was_wrong = live::gets_wrong(view->snapshot->router, entry.change);
    entry.waits = entry.change.kind == Kind::kExample &&
                  (view->plan.frozen || (state.options.needs_approval && !author.trusted));
    result = state.teach_and_commit(entry);
    state.refit_if_due();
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
  const ChangeLog& log = view->log;
  std::size_t place =
      std::ranges::upper_bound(log, after, {}, [](const auto& record) { return record->entry.number; }) -
      log.begin();
  std::vector<EntryState> states;
  for (; place < log.size() && states.size() < limit; ++place) {
    if (!status || view->status(place) == *status) states.push_back(view->state(place));
  }
  return states;
}

std::size_t LiveRouter::erase(const std::string& text) {
  State& state = *state_;
  const Entry entry{.time = record_time(), .change = {.kind = Kind::kErase, .erased = key_to_erase(text)}};
  std::size_t in_file = 0;
  state.change([&] {
    in_file = state.teacher.file().rows_with({&entry.change.erased, 1}).size();
    state.shared != nullptr ? state.erase_everywhere(entry) : state.erase_alone(entry);
  });
  return in_file;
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

bool LiveRouter::is_stuck() const {
  const std::scoped_lock lock(state_->reading);
  return state_->reading_fault.outcome != Attempt::Outcome::kNone ||
         state_->learning_fault.outcome != Attempt::Outcome::kNone;
}

Attempt LiveRouter::last_refit() const {
  const std::scoped_lock lock(state_->reading);
  return state_->last_refit;
}

}  // namespace turnout
