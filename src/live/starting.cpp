// A start serves the file that the store last accepted, and tries its own as a reload would.
#include <utility>

#include "base/fail.h"
#include "live/packing.h"
#include "live/state.h"

namespace turnout {
namespace {

using live::ChangeLog;
using live::Plan;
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
  std::optional<Edition> own;
  std::exception_ptr damage;
  try {
    own = read_edition(how, peers);
  } catch (const Error&) {
    damage = std::current_exception();
  }
  try {
    naming(options.file, [&] {
      shared != nullptr ? join(std::move(own), how, peers)
                        : start_alone(std::move(own), how, {peers.begin(), peers.end()});
    });
  } catch (const NoFallback&) {
    std::rethrow_exception(damage);
  }
  if (damage) make("reload", [&](Attempt&) { std::rethrow_exception(damage); }, last_reload);
  if (last_reload.outcome == Attempt::Outcome::kRefused)
    say(fmt::format("serves the file that was last accepted, at version {}", view()->snapshot->version));
  if (const std::size_t count = view()->count_set_aside(); count > 0)
    say(fmt::format("{} of its changes are set aside; the list of changes says why", count));
  is_starting = false;
}

void LiveRouter::State::serve_own(Edition own, ChangeLog log) {
  teacher = std::move(own.teacher);
  Plan plan(std::move(log));
  live::Outcome outcome = teacher.teach(plan, {}, keeper.shelf(teacher.file()));
  auto taught = std::make_shared<const View>(std::move(plan), std::move(own.name), std::move(outcome));
  shared != nullptr ? show(std::move(taught)) : publish(std::move(taught));
}

void LiveRouter::State::accept_first_file() {
  try {
    Attempt first;
    try_reload(first, Occasion::kStart, Edition{view()->file, teacher});
  } catch (const StoreError&) {
    throw;
  } catch (const live::OrphanedChanges&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}, and there is no earlier file to serve in its place", options.file.string(), error.what());
  }
}

void LiveRouter::State::start_alone(std::optional<Edition> own, const Runtime& how,
                                    std::vector<Router> peers) {
  const std::optional<Blob> blob = store.find_blob(options.name, live::kAcceptedFile);
  std::optional<Edition> accepted;
  if (blob && own && own->name == live::name_of_accepted(*blob)) {
    own.swap(accepted);
  } else if (blob) {
    if (own) peers.push_back(own->teacher.file().router());
    accepted = unless_unloadable([&] {
      Safetensors contents = live::read_contents(store, *blob, peers).value_or(Safetensors());
      return Edition{live::name_of_accepted(*blob),
                     edition_of(std::move(contents), blob->name, how, peers).teacher};
    });
  }
  if (!accepted) {
    if (!own) throw NoFallback();
    serve_own(*std::move(own), stored_log());
    return accept_first_file();
  }
  taught_file = accepted->name;
  serve_own(*std::move(accepted), stored_log());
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

void LiveRouter::State::join(std::optional<Edition> own, const Runtime& how, std::span<const Router> peers) {
  shared->subscribe(options.name, store_changed);
  if (!own) {
    until_not_overtaken([&] {
      const SharedStore::Head stored = shared->tail(options.name, {}).head;
      if (!stored.file.empty()) own = unless_unloadable([&] { return stored_edition(stored, how, peers); });
    });
    if (!own) throw NoFallback();
  }
  const std::string name = own->name;
  serve_own(*std::exchange(own, std::nullopt), {});
  const std::optional<std::string> unloadable = try_to_catch_up();
  if (unloadable) serve_own({name, teacher}, head_log);  // it is then all that it can serve
  if (head.is_open_to(name)) {
    accept_first_file();
  } else if (name == head.file_note) {
    offered = name;
  } else {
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

}  // namespace turnout
