// Reloads and refits.
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "routing/training/refit.h"
#include "serving/live/state.h"

namespace turnout::serving {
namespace {

using live::LogReplayer;
using live::ReplayResult;
using live::ResolvedLog;
using live::View;

}  // namespace

std::string LiveRouter::State::stamp_of_file() const {
  const std::filesystem::path& file = options.file;
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return "missing";
  std::error_code error;
  return fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_ctime,
                     std::filesystem::last_write_time(file, error).time_since_epoch().count());
}

routing::GateResult LiveRouter::State::score(const Router& before, const Router& after, double tolerance,
                                             Attempt& attempt) const {
  routing::GateResult result =
      routing::check_replacement(before, after, read_examples(options.check),
                                 {tolerance, options.least_accuracy, /*is_server=*/true}, unless_stopping);
  std::tie(attempt.before, attempt.after) = std::pair(result.before, result.after);
  return result;
}

// A replica that starts with an old file, or whose old file is merely touched, must not undo a newer one.
std::optional<std::string> LiveRouter::State::why_not_new(const std::string& name, Occasion occasion,
                                                          bool is_stuck) {
  constexpr const char* kInUse = "the file holds the router that is in use";
  if (shared == nullptr) {  // the store's copy of it may have another hash, after an erasure
    const bool is_in_use = name == taught_file && name == view()->result.file->hash();
    return is_in_use ? std::optional<std::string>(kInUse) : std::nullopt;
  }
  const SharedStore::Head stored = known_head();
  if (stored.is_open_to(name) || (is_stuck && occasion == Occasion::kRequest)) return std::nullopt;
  if (name == stored.file_note) return kInUse;
  if (occasion == Occasion::kRequest) return std::nullopt;
  const bool is_old = occasion == Occasion::kStart || name == unoffered
                          ? shared->has_had_file(options.name, name)
                          : name == offered;
  if (!is_old) return std::nullopt;
  return "the store has replaced this file with a later one; to go back to it, ask this replica to reload";
}

// The slow part is done on the side, so that feedback waits only while the new file catches up with it.
// A shared store's own file is not needed, so that one of another model can be replaced.
void LiveRouter::State::try_reload(Attempt& attempt, Occasion occasion, std::optional<FileVersion> given) {
  const bool is_stuck = shared != nullptr && try_to_catch_up().has_value();
  const std::shared_ptr<const View> before = view();
  FileVersion next = given ? *std::move(given) : read_edition(runtime, {&before->snapshot->router, 1});
  std::optional<std::string> why_not = why_not_new(next.name, occasion, is_stuck);
  if (!why_not) {
    const bool is_served = next.name == before->file;  // though the store has no file, or another
    if (is_served) {
      const std::scoped_lock lock(teaching);
      if (replayer.file().hash() == next.name) next.replayer = replayer;
    }
    ResolvedLog resolved = shared != nullptr ? before->resolved.updated_to(known_log()) : before->resolved;
    if (const std::optional<Entry> renaming = renaming_for(next, accepted_texts(), resolved, occasion))
      resolved = ResolvedLog(live::with_next(resolved.log, *renaming));
    if (shared != nullptr) leave_out(resolved, next);
    const Router state = next.replayer.replay(resolved, unless_stopping).state.router;
    refuse_if_objected_to(before->snapshot->router, state);
    if (!options.check.empty() && (!is_served || options.least_accuracy > 0)) {
      if (const auto why = score(before->snapshot->router, state, options.check_tolerance, attempt).refusal)
        fail("{}", *why);
    }
    change_file([&] {
      const SharedStore::Head expected = known_head();
      why_not = why_not_new(next.name, occasion, is_stuck);  // another replica may have been quicker
      if (why_not) return;
      const std::optional<routing::RouteTexts> accepted = accepted_texts();
      if (shared != nullptr) {
        commit_edition(next, expected,
                       renaming_for(next, accepted, before->resolved.updated_to(known_log()), occasion));
      } else {
        use_edition(next, accepted, occasion);
      }
      lessons_at_refit = 0;
    });
    if (why_not && shared != nullptr) try_to_catch_up();
  }
  offered = next.name;
  unoffered.clear();
  const std::shared_ptr<const View> after = view();
  attempt.outcome = why_not ? Attempt::Outcome::kUnchanged : Attempt::Outcome::kKept;
  attempt.message = why_not.value_or(fmt::format("now at version {}, with {} of its changes set aside",
                                                 after->snapshot->version, after->count_set_aside()));
}

void LiveRouter::State::use_edition(FileVersion& next, const std::optional<routing::RouteTexts>& accepted,
                                    Occasion occasion) {
  std::optional<Entry> renaming;
  const auto plan_now = [&] {
    const std::shared_ptr<const View> now = view();
    renaming = renaming_for(next, accepted, now->resolved, occasion);
    return renaming ? ResolvedLog(live::with_next(now->log(), *renaming)) : now->resolved;
  };
  ReplayResult result = next.replayer.replay(plan_now(), unless_stopping);
  const std::unique_lock paused = checkpointer.pause();  // first, so that no switch waits for a snapshot
  const std::scoped_lock no_switches(committing);
  const auto after = std::make_shared<const View>(plan_now(), next.name, std::move(result));
  try {
    checkpointer.put_file(*after, renaming.has_value());
  } catch (const StoreError&) {
    if (renaming) throw;  // without one, the keeper goes on trying, and says so
  }
  replayer = next.replayer;
  taught_file = next.name;
  publish(after);
}

Router LiveRouter::State::checked_refit(const Router& in_use, const Router& state,
                                        const std::vector<Example>& validation, Attempt& attempt) const {
  const routing::RefitCheck check = [&](const Router& refitted) {
    return score(in_use, refitted, 0, attempt);
  };
  const Refit result =
      routing::gated_refit(state, validation, options.check.empty() ? nullptr : check, unless_stopping);
  if (result.held_out > 0) std::tie(attempt.before, attempt.after) = std::pair(result.before, result.after);
  if (!result.kept) fail("{}", result.reason);
  return result.router;
}

// A refit starts from the file and the lessons, never from an earlier refit, so that a restart needs one
// fit.
void LiveRouter::State::try_refit(Attempt& attempt) {
  std::shared_ptr<void> alone;
  if (shared != nullptr) {
    alone = shared->lock("refitting " + options.name, {.wait = {}, .lease = std::chrono::hours(1)});
    catch_up();
  }
  std::unique_lock lock(teaching);
  const std::shared_ptr<const View> before = view();
  LogReplayer aside = replayer;
  lessons_at_refit = before->resolved.lessons.size();
  lock.unlock();
  if (before->resolved.frozen) fail<StateConflict>("the router's learning is frozen; thaw it first");
  const bool is_anothers = shared != nullptr && !alone;
  if (is_anothers || (before->result.refit && before->result.fitted == before->resolved.lessons.size())) {
    attempt.outcome = Attempt::Outcome::kUnchanged;
    attempt.message =
        is_anothers ? "another replica is refitting it" : "nothing has been learned since the last refit";
    return;
  }
  ResolvedLog resolved = before->resolved;
  resolved.refits = {};
  std::vector<Example> validation;
  if (!options.validation.empty()) {
    for (Example& example : read_examples(options.validation)) {
      if (!resolved.erased->matches(example.request))
        validation.push_back({live::storable(std::move(example.request)), std::move(example.route)});
    }
  } else if (aside.file().needs_validation()) {
    fail(
        "the router was calibrated on validation examples, and a refit without them would lose that and any "
        "error budget; start the server with --validate FILE, or give the router `validate`");
  }
  live::ReplayState fitted = aside.replay(resolved, unless_stopping).state;
  fitted.router = checked_refit(before->snapshot->router, fitted.router, validation, attempt);

  const StoredChange entry = aside.refit_for(resolved, std::move(validation));
  change([&] {
    if (view()->resolved.frozen)
      fail<StateConflict>("the router's learning was frozen meanwhile; thaw it first");
    if (live::has_text_of(*view()->resolved.erased, entry))
      fail<StateConflict>("one of its validation examples was erased meanwhile; refit the router again");
    replayer.remember(entry, fitted);
    attempt.message =
        fmt::format("now at version {}", teach_and_commit({.time = record_time(), .change = entry}).version);
  });
  attempt.outcome = Attempt::Outcome::kKept;
}

Attempt LiveRouter::State::make(std::string_view what, const std::function<void(Attempt&)>& work,
                                Attempt& last) {
  Attempt attempt;
  try {
    work(attempt);
  } catch (const std::exception& error) {
    if (is_starting && dynamic_cast<const live::UnrelatedFile*>(&error) != nullptr) throw;
    attempt.outcome = Attempt::Outcome::kRefused;
    attempt.message = error.what();
  }
  attempt.time = record_time();
  const bool is_refused = attempt.outcome == Attempt::Outcome::kRefused;
  say(fmt::format("{}{}: {}", what, is_refused ? " refused" : "", attempt.message));
  const std::scoped_lock lock(reading);
  return last = attempt;
}

Attempt LiveRouter::State::reload(const std::optional<std::string>& if_settled_at) {
  const std::scoped_lock lock(reloading);
  const std::string stamp = stamp_of_file();
  if (if_settled_at &&
      (stamp == tried || stamp != *if_settled_at || !store.is_reachable() || !store.is_writable()))
    return {};
  const std::string tried_before = std::exchange(tried, stamp);
  const auto work = [&](Attempt& attempt) {
    try {
      try_reload(attempt, if_settled_at ? Occasion::kFileChanged : Occasion::kRequest);
    } catch (const StoreError&) {
      tried = tried_before;  // no fault of the file's
      throw;
    }
  };
  return make("reload", work, last_reload);
}

void LiveRouter::State::watch() {
  std::string seen;
  for (std::unique_lock lock(reading);
       !wake.wait_for(lock, options.watch_every, [this] { return stopping.load(); });) {
    lock.unlock();
    reload(seen);
    seen = stamp_of_file();
    lock.lock();
  }
}

Attempt LiveRouter::State::offer_own_file() {
  const auto work = [this](Attempt& attempt) {
    const std::string own = std::exchange(unoffered, "");
    try {
      try_reload(attempt, Occasion::kStart);
    } catch (const StoreError&) {
      unoffered = own;
      throw;
    }
  };
  return make("reload", work, last_reload);
}

void LiveRouter::State::keep_offering() {
  constexpr std::chrono::seconds kMaxBackoff{60};
  for (std::chrono::seconds pause{1};;) {
    if (std::unique_lock lock(reading); wake.wait_for(lock, pause, [this] { return stopping.load(); }))
      return;
    if (!store.is_reachable()) continue;
    const std::scoped_lock lock(reloading);
    if (!unoffered.empty()) offer_own_file();
    if (unoffered.empty()) return;
    pause = std::min(2 * pause, kMaxBackoff);
  }
}

bool LiveRouter::State::start_refit() {
  const std::scoped_lock lock(reading);
  if (last_refit.outcome == Attempt::Outcome::kRunning) return false;
  if (refitter.joinable()) refitter.join();  // it has done all but return
  refitter =
      std::thread([this] { make("refit", [this](Attempt& attempt) { try_refit(attempt); }, last_refit); });
  last_refit = {Attempt::Outcome::kRunning, record_time()};
  return true;
}

void LiveRouter::State::refit_if_due() {
  const std::shared_ptr<const View> now = view();
  const std::size_t lessons = now->resolved.lessons.size();
  lessons_at_refit = std::min(lessons_at_refit, lessons);
  if (options.refit_after > 0 && !now->resolved.frozen &&
      lessons - std::max(lessons_at_refit, now->result.fitted) >= options.refit_after)
    start_refit();
}

}  // namespace turnout::serving
