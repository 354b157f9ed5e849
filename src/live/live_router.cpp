#include "live/live_router.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "live/view.h"
#include "router/router_file.h"
#include "router/state.h"
#include "turnout/evaluation.h"

namespace turnout {
namespace {

using Kind = Change::Kind;
using Status = EntryState::Status;
using live::ChangeLog;
using live::Outcome;
using live::Plan;
using live::Record;
using live::Teacher;
using live::View;

// Not an Error, which would set the lesson in hand aside.
struct Abandoned : std::runtime_error {
  Abandoned() : std::runtime_error("it was abandoned, since the router is shutting down") {}
};

// Differs when the file has been written or replaced.
std::string stamp_of(const std::filesystem::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return "missing";
  std::error_code error;
  return fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_ctime,
                     std::filesystem::last_write_time(file, error).time_since_epoch().count());
}

// As refit() scores: a text of no route is right if it is not routed.
double accuracy_of(const Router& router, std::span<const Example> check, const ProgressCallback& progress) {
  const Evaluation scores = evaluate(router, check, progress);
  const double right = std::round(scores.accuracy * static_cast<double>(scores.examples)) +
                       static_cast<double>(scores.negatives - scores.negatives_routed);
  return right / static_cast<double>(check.size());
}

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
    fail<Conflict>("this would leave no route switched on; switch another on first");
  if (const EntryState state = next.state(next.log.size() - 1); state.status == Status::kSetAside) {
    if (kind == Kind::kRefit) fail<Conflict>("{}", state.reason);
    fail<UsageError>("{}", state.reason);
  }
  if (kind != Kind::kApprove) return;
  const auto state_of = [&](std::int64_t number) {
    return next.state(*live::place_of_entry(next.log, number));
  };
  if (std::ranges::all_of(entry.change.entries,
                          [&](std::int64_t number) { return state_of(number).status == Status::kSetAside; }))
    fail<Conflict>("entry {} cannot be approved: {}", entry.change.entries[0],
                   state_of(entry.change.entries[0]).reason);
}

}  // namespace

struct LiveRouter::State {
  State(LiveOptions given, Store& kept_in, const Runtime& how, const std::vector<Router>& peers, Log logger)
      : options(std::move(given)),
        store(kept_in),
        runtime{how.threads},
        log(std::move(logger)),
        tried(stamp_of(options.file)),
        teacher(load(how, peers)) {
    if (!options.check.empty()) read_examples(options.check);  // so that a fault shows at the start
    ChangeLog stored = stored_log();
    Outcome outcome = teacher.teach(Plan(stored), {});
    published = std::make_shared<const View>(std::move(stored), teacher.file().hash(), std::move(outcome));
    if (const std::size_t count = set_aside(*published); count > 0)
      say(fmt::format("{} of its changes are set aside; the list of changes says why", count));
  }

  static std::size_t set_aside(const View& view) {
    return std::ranges::count_if(view.remarks, [](const auto& pair) { return pair.second.is_set_aside; });
  }

  void say(std::string_view line) const {
    if (log) log(fmt::format("router {}: {}", printable(options.name), printable(line)));
  }

  std::shared_ptr<const live::RouterFile> load(const Runtime& how, std::span<const Router> peers) const {
    return std::make_shared<const live::RouterFile>(
        Router::State::to_router(*read_router_file(options.file, options.loading, how, peers)),
        options.loading);
  }

  ChangeLog stored_log() const {
    ChangeLog stored;
    for (Entry& entry : store.entries(options.name)) stored = with(std::move(stored), std::move(entry));
    return stored;
  }

  std::shared_ptr<const View> view() const {
    const std::scoped_lock lock(reading);
    return published;
  }

  void publish(std::shared_ptr<const View> next) {
    const std::scoped_lock lock(reading);
    published.swap(next);  // the old one is freed outside the lock
  }

  // Needs `committing`. The outcome is that of the log with the entry.
  EntryState commit(const ChangeLog& before, const Entry& entry, const Outcome& outcome) {
    const std::string file = view()->file;
    refuse_if_set_aside(View(with_next(before, entry), file, outcome));
    const auto next =
        std::make_shared<const View>(with(before, store.append(options.name, entry)), file, outcome);
    publish(next);
    return next->state(before.size());
  }

  // Needs `teaching`, which keeps all but switches out of the log in the meantime.
  EntryState teach_and_commit(const Entry& entry) {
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

  // Fills in the accuracies, and returns why `after` is refused if it is.
  std::optional<std::string> score(const Router& before, const Router& after, double tolerance,
                                   Attempt& attempt) const {
    const std::vector<Example> check = read_examples(options.check);
    attempt.before = accuracy_of(before, check, unless_stopping);
    attempt.after = accuracy_of(after, check, unless_stopping);
    const double least = std::max(*attempt.before - tolerance, options.least_accuracy);
    if (*attempt.after >= least - 1e-9) return std::nullopt;
    return fmt::format(
        "it gets {:.1f}% of the check file right, where the router in use gets {:.1f}% and {:.1f}% is needed",
        100 * *attempt.after, 100 * *attempt.before, 100 * least);
  }

  // The slow part is done on the side, so that feedback waits only while the new file catches up with it.
  void try_reload(Attempt& attempt) {
    const std::shared_ptr<const View> before = view();
    Teacher next(load(runtime, {&before->snapshot->router, 1}));
    if (next.file().hash() == before->file) {
      attempt.outcome = Attempt::Outcome::kUnchanged;
      attempt.message = "the file holds the router that is in use";
      return;
    }
    const Router taught = next.teach(before->plan, unless_stopping).taught.router;
    if (!options.check.empty()) {
      if (const auto why = score(before->snapshot->router, taught, options.check_tolerance, attempt))
        fail("{}", *why);
    }
    const std::scoped_lock lock(teaching);
    Outcome outcome = next.teach(view()->plan, unless_stopping);
    const std::scoped_lock no_switches(committing);
    const auto after = std::make_shared<const View>(view()->log, next.file().hash(), std::move(outcome));
    teacher = std::move(next);
    lessons_at_refit = 0;
    publish(after);
    attempt.outcome = Attempt::Outcome::kKept;
    attempt.message = fmt::format("now at version {}, with {} of its changes set aside",
                                  after->snapshot->version, set_aside(*after));
  }

  // A refit starts from the file and the lessons, never from an earlier refit, so that a restart needs one
  // fit.
  void try_refit(Attempt& attempt) {
    std::unique_lock lock(teaching);
    const std::shared_ptr<const View> before = view();
    Teacher aside = teacher;
    lessons_at_refit = before->plan.lessons.size();
    lock.unlock();
    if (before->plan.frozen) fail<Conflict>("the router's learning is frozen; thaw it first");
    if (before->outcome.refit && before->outcome.fitted == before->plan.lessons.size()) {
      attempt.outcome = Attempt::Outcome::kUnchanged;
      attempt.message = "nothing has been learned since the last refit";
      return;
    }
    Plan plan = before->plan;
    plan.refits.clear();
    live::Taught fitted = aside.teach(plan, unless_stopping).taught;
    if (options.check.empty()) {
      const Refit result = refit(fitted.router, {}, unless_stopping);
      if (result.held_out > 0)
        std::tie(attempt.before, attempt.after) = std::pair(result.before, result.after);
      if (!result.kept) fail("it does worse on a fifth of the router's own examples; give a check file");
      fitted.router = result.router;
    } else {
      fitted.router = live::fit_again(fitted.router, unless_stopping);
      if (const auto why = score(before->snapshot->router, fitted.router, 0, attempt)) fail("{}", *why);
    }

    const Change change = aside.refit_for(plan);
    lock.lock();
    if (view()->plan.frozen) fail<Conflict>("the router's learning was frozen meanwhile; thaw it first");
    teacher.remember(change, std::move(fitted));
    attempt.message =
        fmt::format("now at version {}", teach_and_commit({.time = record_time(), .change = change}).version);
    attempt.outcome = Attempt::Outcome::kKept;
  }

  Attempt make(std::string_view what, void (State::*work)(Attempt&), Attempt& last) {
    Attempt attempt;
    try {
      (this->*work)(attempt);
    } catch (const std::exception& error) {
      attempt.outcome = Attempt::Outcome::kRefused;
      attempt.message = error.what();
    }
    attempt.time = record_time();
    const bool is_refused = attempt.outcome == Attempt::Outcome::kRefused;
    say(fmt::format("{}{}: {}", what, is_refused ? " refused" : "", attempt.message));
    const std::scoped_lock lock(reading);
    return last = attempt;
  }

  // With `if_settled_at`, only a file that has changed and then stayed as it is.
  Attempt reload(const std::optional<std::string>& if_settled_at = {}) {
    const std::scoped_lock lock(reloading);
    const std::string stamp = stamp_of(options.file);
    if (if_settled_at && (stamp == tried || stamp != *if_settled_at)) return {};
    tried = stamp;
    return make("reload", &State::try_reload, last_reload);
  }

  void watch() {
    std::string seen;
    for (std::unique_lock lock(reading);
         !wake.wait_for(lock, options.watch_every, [this] { return stopping.load(); });) {
      lock.unlock();
      reload(seen);
      seen = stamp_of(options.file);
      lock.lock();
    }
  }

  bool start_refit() {
    const std::scoped_lock lock(reading);
    if (last_refit.outcome == Attempt::Outcome::kRunning) return false;
    if (refitter.joinable()) refitter.join();  // it has done all but return
    refitter = std::thread([this] { make("refit", &State::try_refit, last_refit); });
    last_refit = {Attempt::Outcome::kRunning, record_time()};
    return true;
  }

  // Needs `teaching`.
  void refit_if_due() {
    const std::shared_ptr<const View> now = view();
    const std::size_t lessons = now->plan.lessons.size();
    lessons_at_refit = std::min(lessons_at_refit, lessons);
    if (options.refit_after > 0 && !now->plan.frozen &&
        lessons - std::max(lessons_at_refit, now->outcome.fitted) >= options.refit_after)
      start_refit();
  }

  const LiveOptions options;
  Store& store;
  const Runtime runtime;
  const Log log;
  std::atomic<bool> stopping{false};
  const ProgressCallback unless_stopping = [this](const Progress&) {
    if (stopping) throw Abandoned();
  };

  // The mutexes are taken in this order, and each guards what follows it.
  std::mutex reloading;
  std::string tried;  // the file's stamp
  std::mutex teaching;
  Teacher teacher;
  std::size_t lessons_at_refit = 0;  // when the last one started, whatever became of it
  std::mutex committing;             // the end of the log; never held while a model runs
  mutable std::mutex reading;
  std::shared_ptr<const View> published;
  Attempt last_reload;
  Attempt last_refit;
  std::thread refitter;

  std::condition_variable wake;
  std::thread watcher;
};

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

EntryState LiveRouter::submit(Change change, const Author& author) {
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
