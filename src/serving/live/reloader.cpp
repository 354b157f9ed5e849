#include "serving/live/reloader.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "serving/live/replay/serialization.h"

namespace turnout::serving::live {
namespace {

// It differs once the file has been written or replaced.
std::string stamp_of(const std::filesystem::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return "missing";
  std::error_code error;
  return fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_ctime,
                     std::filesystem::last_write_time(file, error).time_since_epoch().count());
}

// The store's copy of the last accepted file, if it has one that loads. If `own` is that file, it is moved.
std::optional<FileVersion> take_accepted_file(const Context& context, std::optional<FileVersion>& own,
                                              const Runtime& runtime, std::span<const Router> peers) {
  const std::optional<Blob> blob = context.store.find_blob(context.options.name, kAcceptedFile);
  if (!blob) return std::nullopt;
  const std::string name = name_of_accepted(*blob);
  if (own && own->name == name) return std::exchange(own, std::nullopt);
  std::vector<Router> loaded(peers.begin(), peers.end());
  if (own) loaded.push_back(own->replayer.file().router());
  return unless_damaged([&]() -> std::optional<FileVersion> {
    Safetensors contents = read_contents(context.store, *blob, loaded).value_or(Safetensors());
    return {{name, FileVersion::load(context, std::move(contents), blob->name, runtime, loaded).replayer}};
  });
}

// They are not errors: they may be left in a service's command line, or be meant for another router.
void report_unused_overrides(const Context& context, const std::set<std::string>& used) {
  for (const std::string& route : context.options.overrides.dropped_routes) {
    if (used.contains(route)) continue;
    context.log(fmt::format("--drop-route '{}' has no effect: no new file has put such a route in doubt",
                            excerpt(route)));
  }
  for (const auto& [route, name] : context.options.overrides.moved_routes) {
    if (used.contains(route)) continue;
    context.log(
        fmt::format("--move-route '{0}={1}' has no effect: that takes changes, a last file with the route "
                    "'{0}', and a new one with '{1}'",
                    excerpt(route), excerpt(name)));
  }
}

}  // namespace

void Reloader::open(const Runtime& runtime, std::span<const Router> peers) {
  const LiveOptions& options = context_.options;
  tried_stamp_ = stamp_of(options.file);
  for (const auto* files : {&options.check, &options.validation}) {
    if (!files->empty()) read_examples(*files);  // so that a fault shows at the start
  }
  // A long log takes as long to read as the model and the snapshot do.
  std::future<ChangeLog> log;
  if (context_.shared == nullptr) log = std::async(std::launch::async, [this] { return read_log(context_); });
  std::optional<FileVersion> own;
  std::exception_ptr damage;
  Attempt refusal{Attempt::Outcome::kRefused};
  try {
    own = FileVersion::read(context_, runtime, peers);
  } catch (const Error& error) {
    damage = std::current_exception();
    refusal.message = error.what();
  }
  bool is_serving = false;
  try {
    is_serving = context_.shared != nullptr ? open_shared(std::move(own), runtime, peers)
                                            : open_local(std::move(own), std::move(log), runtime, peers);
  } catch (const OrphanedChanges& error) {
    fail<OrphanedChanges>("{}: {}", options.file.string(), error.what());
  }
  if (!is_serving) std::rethrow_exception(damage);
  if (damage) last_.set(context_.report("reload", refusal));
  const std::shared_ptr<const View> view = tail_.view();
  if (last().outcome == Attempt::Outcome::kRefused)
    context_.log(
        fmt::format("serves the file that was last accepted, at version {}", view->snapshot->version));
  if (const std::size_t count = view->count_set_aside(); count > 0)
    context_.log(fmt::format("{} of its changes are set aside; the list of changes says why", count));
  report_unused_overrides(context_, used_overrides_);
  is_opening_ = false;
}

bool Reloader::open_local(std::optional<FileVersion> own, std::future<ChangeLog> log, const Runtime& runtime,
                          std::span<const Router> peers) {
  std::optional<FileVersion> first = take_accepted_file(context_, own, runtime, peers);
  const bool has_accepted = first.has_value();
  const std::string key = has_accepted ? first->name : "";
  if (!first) first = std::exchange(own, std::nullopt);
  if (!first) return false;
  applier_.with_lock(
      [&](Applier& applier) { applier.serve(*std::move(first), key, [&] { return log.get(); }); });
  if (!has_accepted) accept_first_file();
  if (own && !reload_now(Trigger::kStart, std::move(own))) tried_stamp_.clear();
  return true;
}

bool Reloader::open_shared(std::optional<FileVersion> own, const Runtime& runtime,
                           std::span<const Router> peers) {
  // A store that was migrated from SQLite has no file yet, and begins with the last one accepted there.
  std::optional<FileVersion> first = take_accepted_file(context_, own, runtime, peers);
  if (!first) first = std::exchange(own, std::nullopt);
  if (!first) {
    retry_on_conflict([&] {
      const SharedStore::Head head = context_.shared->head(context_.options.name);
      if (head.file.empty()) return;
      first =
          unless_damaged([&] { return std::optional(FileVersion::fetch(context_, head, runtime, peers)); });
    });
    if (!first) return false;
  }
  const std::string first_name = first->name;
  const std::string own_name = own ? own->name : first_name;
  own.reset();
  applier_.with_lock([&](Applier& applier) {
    applier.serve(*std::exchange(first, std::nullopt), "", [] { return ChangeLog(); });
  });
  const std::optional<std::string> unloadable = follower_.try_to_catch_up();
  if (unloadable) {  // the first file, with the store's log, is then all that it can serve
    applier_.with_lock([&](Applier& applier) {
      applier.serve({first_name, applier.replayer()}, "", [this] { return tail_.known().log; });
    });
  }
  const bool had_no_file = tail_.head().is_open_to(first_name);
  if (had_no_file) accept_first_file();
  if (own_name == tail_.head().file_note) {
    offered_ = own_name;
  } else if (!had_no_file || own_name != first_name) {
    unoffered_ = own_name;
    offer_own_file();
    if (!unoffered_.empty()) {
      context_.log("its own file will be offered to the store again");
    } else if (unloadable && last().outcome == Attempt::Outcome::kRefused) {
      fail("{}: {}, and the store's file cannot be loaded in its place", context_.options.file.string(),
           last().message);
    }
  }
  if (unloadable && tail_.known().applied_file.empty())
    tail_.report_fault(LogTail::Fault::kApplying, *unloadable);
  return true;
}

// Checks and stores the file that is being served, for a store that has none.
void Reloader::accept_first_file() {
  try {
    Attempt attempt;
    try_reload(attempt, Trigger::kStart, FileVersion{tail_.view()->file, applier_.get().replayer()});
  } catch (const StoreError&) {
    throw;
  } catch (const OrphanedChanges&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}, and there is no earlier file to serve in its place", context_.options.file.string(),
         error.what());
  }
}

void Reloader::start() {
  if (!unoffered_.empty()) offering_thread_ = std::jthread([this] { offer_in_background(); });
  if (context_.options.watch_every.count() > 0)
    watching_thread_ = std::jthread([this] { watch_in_background(); });
}

Attempt Reloader::reload() {
  const std::scoped_lock lock(mutex_);
  std::string stamp = stamp_of(context_.options.file);
  if (reload_now(Trigger::kRequest)) tried_stamp_ = std::move(stamp);
  return last();
}

bool Reloader::reload_now(Trigger trigger, std::optional<FileVersion> given) {
  Attempt attempt;
  bool is_settled = true;
  try {
    try_reload(attempt, trigger, std::move(given));
  } catch (const std::exception& error) {
    if (is_opening_ && dynamic_cast<const UnrelatedFile*>(&error) != nullptr) throw;
    is_settled = dynamic_cast<const StoreError*>(&error) == nullptr;
    attempt.outcome = Attempt::Outcome::kRefused;
    attempt.message = error.what();
  }
  last_.set(context_.report("reload", std::move(attempt)));
  return is_settled;
}

// It does not need a shared store's present file, so that one of another model can be replaced.
void Reloader::try_reload(Attempt& attempt, Trigger trigger, std::optional<FileVersion> given) {
  const LiveOptions& options = context_.options;
  const bool is_stuck = follower_.try_to_catch_up().has_value();
  const std::shared_ptr<const View> before = tail_.view();
  const Router& in_use = before->snapshot->router;
  FileVersion next = given ? *std::move(given) : FileVersion::read(context_, context_.runtime, {&in_use, 1});
  std::optional<std::string> why_not = why_not_new(next.name, trigger, is_stuck);
  if (!why_not) {
    const bool is_served = next.name == before->file;  // though the store has no file, or another
    if (is_served) {
      applier_.with_lock([&](const Applier& applier) {
        if (applier.replayer().file().hash() == next.name) next.replayer = applier.replayer();
      });
    }
    ResolvedLog resolved = tail_.resolved();
    resolved = resolved.with(renaming_into(next, trigger)(resolved));
    if (context_.shared != nullptr) next.remove_rows(next.replayer.erased_rows(resolved));
    const Router replayed = next.replayer.replay(resolved, context_.unless_stopping).state.router;
    context_.refuse_if_unusable(in_use, replayed);
    if (!options.check.empty() && (!is_served || options.least_accuracy > 0)) {
      if (const auto why = context_.score(in_use, replayed, options.check_tolerance, attempt).refusal)
        fail("{}", *why);
    }
    writer_.file_transaction([&](Applier& applier) {
      const SharedStore::Head expected = tail_.head();
      why_not = why_not_new(next.name, trigger, is_stuck);  // another replica may have been quicker
      if (!why_not) applier.replace_file(next, expected, renaming_into(next, trigger));
    });
    if (why_not) follower_.try_to_catch_up();
  }
  offered_ = next.name;
  unoffered_.clear();
  const std::shared_ptr<const View> after = tail_.view();
  attempt.outcome = why_not ? Attempt::Outcome::kUnchanged : Attempt::Outcome::kKept;
  attempt.message = why_not.value_or(fmt::format("now at version {}, with {} of its changes set aside",
                                                 after->snapshot->version, after->count_set_aside()));
}

// A replica that starts with an old file, or whose old file is merely touched, must not undo a newer one.
std::optional<std::string> Reloader::why_not_new(const std::string& name, Trigger trigger,
                                                 bool is_stuck) const {
  constexpr const char* kInUse = "the file holds the router that is in use";
  const auto [known, view] = tail_.known_and_view();
  if (context_.shared == nullptr) {  // the store's copy of the file may have another hash, after an erasure
    const bool is_in_use = name == known.applied_file && name == view->result.file->hash();
    return is_in_use ? std::optional<std::string>(kInUse) : std::nullopt;
  }
  if (known.head.is_open_to(name) || (is_stuck && trigger == Trigger::kRequest)) return std::nullopt;
  if (name == known.head.file_note) return kInUse;
  if (trigger == Trigger::kRequest) return std::nullopt;
  const bool is_old = trigger == Trigger::kStart || name == unoffered_
                          ? context_.shared->has_had_file(context_.options.name, name)
                          : name == offered_;
  if (!is_old) return std::nullopt;
  return "the store has replaced this file with a later one; to go back to it, ask this replica to reload";
}

// The result compares `next` with the file that the store last accepted, and throws if the log's routes
// cannot be followed from one to the other.
Applier::Renaming Reloader::renaming_into(const FileVersion& next, Trigger trigger) {
  const std::string& router = context_.options.name;
  const bool is_shared = context_.shared != nullptr;
  const auto [known, view] = tail_.known_and_view();
  const Router& in_use = view->result.file->router();
  const bool is_accepted =
      !known.applied_file.empty() && (!is_shared || known.applied_file == known.head.file);
  const std::optional<routing::RouteTexts> accepted =
      is_accepted ? route_texts_of(in_use) : accepted_texts(context_.store, router, known.head, {&in_use, 1});
  return [=, this, &next](const ResolvedLog& resolved) -> std::optional<Entry> {
    // A store of an earlier release kept no file. Whatever was set aside with this very one stays so.
    if (!accepted && !resolved.log.empty() && was_last_served(context_.store, router, next.name))
      return std::nullopt;
    std::optional<StoredChange> renaming =
        renaming_entry(accepted, route_texts_of(next.replayer.file().router()), resolved, router,
                       trigger == Trigger::kStart ? context_.options.overrides : StartOverrides(), is_shared,
                       used_overrides_);
    if (!renaming) return std::nullopt;
    return Entry{.time = record_time(), .change = *std::move(renaming)};
  };
}

// Offers the file under the rule for a start: a shared store takes it only if it has never had it.
void Reloader::offer_own_file() {
  const std::string own = std::exchange(unoffered_, "");
  if (!reload_now(Trigger::kStart)) unoffered_ = own;
}

// A file that has changed is reloaded once it has stayed the same for one interval.
void Reloader::watch_in_background() {
  const std::filesystem::path& file = context_.options.file;
  for (std::string seen; sleep_unless_stopped(context_.stop, context_.options.watch_every);
       seen = stamp_of(file)) {
    const std::scoped_lock lock(mutex_);
    const std::string stamp = stamp_of(file);
    if (stamp != tried_stamp_ && stamp == seen && context_.store.is_reachable() &&
        context_.store.is_writable() && reload_now(Trigger::kFileChanged))
      tried_stamp_ = stamp;
  }
}

void Reloader::offer_in_background() {
  constexpr std::chrono::seconds kMaxBackoff{60};
  for (std::chrono::seconds pause{1}; sleep_unless_stopped(context_.stop, pause);) {
    if (!context_.store.is_reachable()) continue;
    const std::scoped_lock lock(mutex_);
    if (!unoffered_.empty()) offer_own_file();
    if (unoffered_.empty()) return;
    pause = std::min(2 * pause, kMaxBackoff);
  }
}

}  // namespace turnout::serving::live
