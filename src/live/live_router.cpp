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
using live::Record;
using live::View;

ChangeLog with(ChangeLog log, Entry entry) {
  log.push_back(std::make_shared<const Record>(std::move(entry)));
  return log;
}

// Under the number that it will have unless a switch comes first, which changes nothing for the router.
ChangeLog with_next(const ChangeLog& log, Entry entry) {
  entry.number = log.empty() ? 1 : log.back()->entry.number + 1;
  return with(log, std::move(entry));
}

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
      log(std::move(logger)),
      tried(stamp_of_file()),
      teacher(load(how, peers)) {
  if (!options.check.empty()) read_examples(options.check);  // so that a fault shows at the start
  ChangeLog stored = stored_log();
  Outcome outcome = teacher.teach(Plan(stored), {});
  published = std::make_shared<const View>(std::move(stored), teacher.file().hash(), std::move(outcome));
  if (const std::size_t count = published->count_set_aside(); count > 0)
    say(fmt::format("{} of its changes are set aside; the list of changes says why", count));
}

void LiveRouter::State::say(std::string_view line) const {
  if (log) log(fmt::format("router {}: {}", printable(options.name), printable(line)));
}

std::shared_ptr<const live::RouterFile> LiveRouter::State::load(const Runtime& how,
                                                                std::span<const Router> peers) const {
  return std::make_shared<const live::RouterFile>(
      Router::State::to_router(*read_router_file(options.file, options.loading, how, peers)),
      options.loading);
}

ChangeLog LiveRouter::State::stored_log() const {
  ChangeLog stored;
  for (Entry& entry : store.entries(options.name)) stored = with(std::move(stored), std::move(entry));
  return stored;
}

std::shared_ptr<const View> LiveRouter::State::view() const {
  const std::scoped_lock lock(reading);
  return published;
}

void LiveRouter::State::publish(std::shared_ptr<const View> next) {
  const std::scoped_lock lock(reading);
  published.swap(next);  // the old one is freed outside the lock
}

EntryState LiveRouter::State::commit(const ChangeLog& before, const Entry& entry, const Outcome& outcome) {
  const std::string file = view()->file;
  refuse_if_set_aside(View(with_next(before, entry), file, outcome));
  const auto next =
      std::make_shared<const View>(with(before, store.append(options.name, entry)), file, outcome);
  publish(next);
  return next->state(before.size());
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
    outcome = teacher.teach(Plan(proposed), unless_stopping);
  }
  const std::scoped_lock lock(committing);
  return commit(view()->log, entry, outcome);
}

LiveRouter::LiveRouter(LiveOptions options, Store& store, const Runtime& runtime,
                       const std::vector<Router>& peers, Log log)
    : state_(std::make_unique<State>(std::move(options), store, runtime, peers, std::move(log))) {
  if (state_->options.watch_every.count() > 0) state_->watcher = std::thread(&State::watch, state_.get());
}

LiveRouter::~LiveRouter() {
  {
    const std::scoped_lock lock(state_->reading);
    state_->stopping = true;
  }
  state_->wake.notify_all();
  if (state_->watcher.joinable()) state_->watcher.join();
  if (state_->refitter.joinable()) state_->refitter.join();
}

const LiveOptions& LiveRouter::options() const {
  return state_->options;
}

std::shared_ptr<const Snapshot> LiveRouter::now() const {
  const std::scoped_lock lock(state_->reading);
  return state_->published->snapshot;
}

EntryState LiveRouter::submit(StoredChange change, const Author& author) {
  State& state = *state_;
  const bool is_switch = live::is_switch(change.kind);
  const std::scoped_lock lock(is_switch ? state.committing : state.teaching);
  const std::shared_ptr<const View> view = state.view();
  Entry entry{.time = record_time(), .key = author.key, .change = live::checked(std::move(change), *view)};
  if (is_switch) return state.commit(view->log, entry, view->outcome);

  entry.change.overruled = state.teacher.file().other_labels(entry.change);
  entry.change.was_wrong = live::gets_wrong(view->snapshot->router, entry.change);
  entry.waits = entry.change.kind == Kind::kExample &&
                (view->plan.frozen || (state.options.needs_approval && !author.trusted));
  EntryState result = state.teach_and_commit(entry);
  state.refit_if_due();
  return result;
}

EntryState LiveRouter::undo_by_key(const std::string& key, std::int64_t since, std::int64_t until,
                                   const Author& author) {
  const std::scoped_lock lock(state_->teaching);
  return state_->teach_and_commit({.time = record_time(),
                                   .key = author.key,
                                   .change = live::undo_of_key(key, since, until, *state_->view())});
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
  const Entry entry{.time = record_time(), .change = {.kind = Kind::kErase, .erased = text_key(text)}};
  if (entry.change.erased == text_key(""))
    fail<UsageError>("the text to erase is blank; give the whole of one message");
  const std::scoped_lock lock(state.teaching);
  ChangeLog log = state.stored_log();  // the store has rewritten entries
  const ChangeLog proposed = with_next(log, entry);
  const Outcome outcome = state.teacher.teach(Plan(proposed), state.unless_stopping);
  {
    const std::scoped_lock no_switches(state.committing);
    const std::shared_ptr<const View> view = state.view();
    for (const auto& record : view->log) {
      if (log.empty() || record->entry.number > log.back()->entry.number) log.push_back(record);
    }
    state.commit(log, entry, outcome);
  }
  return state.teacher.file().rows_with({&entry.change.erased, 1}).size();
}

Attempt LiveRouter::reload() {
  return state_->reload();
}

bool LiveRouter::start_refit() {
  return state_->start_refit();
}

Attempt LiveRouter::last_reload() const {
  const std::scoped_lock lock(state_->reading);
  return state_->last_reload;
}

Attempt LiveRouter::last_refit() const {
  const std::scoped_lock lock(state_->reading);
  return state_->last_refit;
}

}  // namespace turnout
