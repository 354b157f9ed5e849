// A start serves the file that the store last accepted, and tries its own as a reload would.
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "serving/live/replay/serialization.h"
#include "serving/live/state.h"

namespace turnout::serving {
namespace {

using live::ChangeLog;
using live::ResolvedLog;
using live::View;

// The fault of the operator's file, where no other can take its place.
struct NoFallback : std::exception {};

// Nothing if the work fails for a fault of what it loads.
template <typename Work>
auto unless_unloadable(const Work& work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const StoreError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// For a refusal that stops the start.
template <typename Work>
void naming(const std::filesystem::path& file, const Work& work) {
  try {
    work();
  } catch (const live::OrphanedChanges& error) {
    fail<live::OrphanedChanges>("{}: {}", file.string(), error.what());
  }
}

}  // namespace

void LiveRouter::State::start(const Runtime& how, std::span<const Router> peers) {
  for (const auto* files : {&options.check, &options.validation}) {
    if (!files->empty()) read_examples(*files);  // so that a fault shows at the start
  }
  // A long log takes as long to read as the model and the snapshot do.
  std::future<ChangeLog> log;
  if (shared == nullptr) log = std::async(std::launch::async, [this] { return stored_log(); });
  std::optional<FileVersion> own;
  std::exception_ptr damage;
  try {
    own = read_edition(how, peers);
  } catch (const Error&) {
    damage = std::current_exception();
  }
  try {
    naming(options.file, [&] {
      shared != nullptr ? join(std::move(own), how, peers)
                        : start_alone(std::move(own), std::move(log), how, peers);
    });
  } catch (const NoFallback&) {
    std::rethrow_exception(damage);
  }
  if (damage) make("reload", [&](Attempt&) { std::rethrow_exception(damage); }, last_reload);
  if (last_reload.outcome == Attempt::Outcome::kRefused)
    say(fmt::format("serves the file that was last accepted, at version {}", view()->snapshot->version));
  if (const std::size_t count = view()->count_set_aside(); count > 0)
    say(fmt::format("{} of its changes are set aside; the list of changes says why", count));
  report_unheeded();
  is_starting = false;
}

// No error, since they may have stayed in a service's command line, or be meant for another router.
void LiveRouter::State::report_unheeded() const {
  for (const std::string& route : options.overrides.dropped_routes) {
    if (!used_overrides.contains(route))
      say(fmt::format("--drop-route '{}' has no effect: no new file has put such a route in doubt",
                      excerpt(route)));
  }
  for (const auto& [route, name] : options.overrides.moved_routes) {
    if (used_overrides.contains(route)) continue;
    say(
        fmt::format("--move-route '{0}={1}' has no effect: that takes changes, a last file with the route "
                    "'{0}', and a new one with '{1}'",
                    excerpt(route), excerpt(name)));
  }
}

void LiveRouter::State::serve_own(FileVersion own, const std::function<ChangeLog()>& log) {
  replayer = std::move(own.replayer);
  live::StoredStates stored_states = checkpointer.stored_states(replayer.file());
  // It is nearly always wanted, and is loaded while the log is still being read.
  std::optional<live::Checkpoint> snapshot;
  if (shared == nullptr) {
    snapshot = stored_states.snapshot([](const live::Position&) { return true; });
    stored_states.snapshot = [&](const live::IsWanted& is_wanted) {
      return snapshot && is_wanted(snapshot->position) ? snapshot : std::nullopt;
    };
  }
  ResolvedLog resolved(log());
  live::ReplayResult result = replayer.replay(resolved, {}, stored_states);
  auto state = std::make_shared<const View>(std::move(resolved), std::move(own.name), std::move(result));
  shared != nullptr ? show(std::move(state)) : publish(std::move(state));
}

void LiveRouter::State::accept_first_file() {
  try {
    Attempt first;
    try_reload(first, Occasion::kStart, FileVersion{view()->file, replayer});
  } catch (const StoreError&) {
    throw;
  } catch (const live::OrphanedChanges&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}, and there is no earlier file to serve in its place", options.file.string(), error.what());
  }
}

std::optional<LiveRouter::State::FileVersion> LiveRouter::State::accepted_edition(
    std::optional<FileVersion>& own, const Runtime& how, std::vector<Router> peers) const {
  const std::optional<Blob> blob = store.find_blob(options.name, live::kAcceptedFile);
  if (!blob) return std::nullopt;
  if (own && own->name == live::name_of_accepted(*blob)) return std::exchange(own, std::nullopt);
  if (own) peers.push_back(own->replayer.file().router());
  return unless_unloadable([&] {
    Safetensors contents = live::read_contents(store, *blob, peers).value_or(Safetensors());
    return FileVersion{live::name_of_accepted(*blob),
                       edition_of(std::move(contents), blob->name, how, peers).replayer};
  });
}

void LiveRouter::State::start_alone(std::optional<FileVersion> own, std::future<ChangeLog> log,
                                    const Runtime& how, std::span<const Router> peers) {
  std::optional<FileVersion> accepted = accepted_edition(own, how, {peers.begin(), peers.end()});
  if (!accepted) {
    if (!own) throw NoFallback();
    serve_own(*std::move(own), [&] { return log.get(); });
    return accept_first_file();
  }
  taught_file = accepted->name;
  serve_own(*std::move(accepted), [&] { return log.get(); });
  if (!own) return;
  const auto try_own = [&](Attempt& attempt) {
    try {
      try_reload(attempt, Occasion::kStart, std::move(own));
    } catch (const StoreError&) {
      tried.clear();  // no fault of the file's
      throw;
    }
  };
  make("reload", try_own, last_reload);
}

void LiveRouter::State::join(std::optional<FileVersion> own, const Runtime& how,
                             std::span<const Router> peers) {
  shared->subscribe(options.name, store_changed);
  // A store that was migrated from SQLite has no file yet, and must begin with the one that was accepted
  // there.
  std::optional<FileVersion> first = accepted_edition(own, how, {peers.begin(), peers.end()});
  if (!first) first = std::exchange(own, std::nullopt);
  if (!first) {
    until_not_overtaken([&] {
      const SharedStore::Head stored = shared->tail(options.name, {}).head;
      if (!stored.file.empty()) first = unless_unloadable([&] { return stored_edition(stored, how, peers); });
    });
    if (!first) throw NoFallback();
  }
  const std::string first_name = first->name;
  const std::string name = own ? own->name : first_name;
  own.reset();
  serve_own(*std::exchange(first, std::nullopt), [] { return ChangeLog(); });
  const std::optional<std::string> unloadable = try_to_catch_up();
  // It is then all that it can serve.
  if (unloadable) serve_own({first_name, replayer}, [this] { return head_log; });
  const bool had_no_file = head.is_open_to(first_name);
  if (had_no_file) accept_first_file();
  if (name == head.file_note) {
    offered = name;
  } else if (!had_no_file || name != first_name) {
    unoffered = name;
    const Attempt attempt = offer_own_file();
    if (!unoffered.empty()) {
      say("its own file will be offered to the store again");
    } else if (unloadable && attempt.outcome == Attempt::Outcome::kRefused) {
      fail("{}: {}, and the store's file cannot be loaded in its place", options.file.string(),
           attempt.message);
    }
  }
  if (unloadable && taught_file.empty()) complain(learning_fault, *unloadable);
}

}  // namespace turnout::serving
