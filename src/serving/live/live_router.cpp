// A correction travels like this. submit() checks it against the published View and makes an entry of it. The
// Writer takes this replica's turn, the Applier replays the entry on the router, and the LogTail commits it
// to the store and publishes the next View, whose Snapshot requests then use. On other replicas the Follower
// has the LogTail read the entry, and the Applier replay it. The Checkpointer later stores the result.
//
// Locks are taken in this order: the Reloader's, the Writer's, the Applier's, the Checkpointer's, the
// LogTail's. The other Synchronized values are leaves, and routing takes only the lock of one of them.
#include "serving/live/live_router.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "serving/live/live_error.h"
#include "serving/live/refitter.h"
#include "serving/live/reloader.h"

namespace turnout::serving {
namespace {

void check_room_to_wait(const live::ResolvedLog& resolved, const std::string& key, std::size_t limit) {
  const auto found = resolved.waiting.find(key);
  if (found == resolved.waiting.end() || found->second < limit) return;
  fail<TooManyWaiting>(
      "this key has as much feedback waiting as it may ({}); an admin must approve or decline some first",
      limit);
}

}  // namespace

// Each part uses only those above it, and joins its threads when it is destroyed.
struct LiveRouter::Parts {
  Parts(LiveOptions options, Store& store, const Runtime& runtime, Log log)
      : context{std::move(options), store, Runtime{runtime.threads}, std::move(log), stop.get_token()} {}
  ~Parts() { stop.request_stop(); }

  std::stop_source stop;
  const live::Context context;
  live::LogTail tail{context};
  live::Checkpointer checkpointer{context, tail};
  live::Synchronized<live::Applier> applier{live::Applier(context, tail, checkpointer)};
  live::Follower follower{context, tail, applier};
  live::Writer writer{context, tail, applier, follower};
  live::Reloader reloader{context, tail, applier, follower, writer};
  live::Refitter refitter{context, tail, applier, follower, writer};
};

LiveRouter::LiveRouter(LiveOptions options, Store& store, const Runtime& runtime,
                       const std::vector<Router>& peers, Log log)
    : parts_(std::make_unique<Parts>(std::move(options), store, runtime, std::move(log))) {
  parts_->reloader.open(runtime, peers);
  parts_->checkpointer.start();
  parts_->reloader.start();
  parts_->refitter.start();
  parts_->follower.start();
}

LiveRouter::~LiveRouter() = default;

const LiveOptions& LiveRouter::options() const {
  return parts_->context.options;
}

std::shared_ptr<const Snapshot> LiveRouter::snapshot() const {
  return parts_->tail.snapshot();
}

void LiveRouter::catch_up() {
  try {
    parts_->follower.catch_up();
  } catch (const StoreError&) {
    return;  // it serves on with what it has, and a change finds the fault for itself
  }
}

EntryState LiveRouter::submit(const StoredChange& change, const Author& author) {
  if (live::is_switch(change.kind)) return parts_->tail.switch_route(change, author);
  EntryState result;
  parts_->writer.transaction([&](live::Applier& applier) {
    const std::shared_ptr<const live::View> view = parts_->tail.view();
    Entry entry{.time = record_time(), .key = author.key, .change = live::checked(change, *view)};
    entry.waits = live::is_feedback(entry.change.kind) &&
                  (view->resolved.frozen || (options().needs_approval && !author.trusted));
    if (entry.waits && !author.trusted)
      check_room_to_wait(view->resolved, author.key, options().most_waiting);
    entry.change.overruled = applier.replayer().file().other_labels(entry.change);
    entry.change.was_wrong = live::gets_wrong(view->snapshot->router, entry.change);
    result = applier.commit(entry);
    if (!entry.waits) parts_->refitter.refit_if_due(applier);
  });
  return result;
}

EntryState LiveRouter::undo_by_key(const std::string& key, std::int64_t since, std::int64_t until,
                                   const Author& author) {
  EntryState result;
  parts_->writer.transaction([&](live::Applier& applier) {
    const StoredChange undo = live::undo_of_key(key, since, until, *parts_->tail.view());
    result = applier.commit({.time = record_time(), .key = author.key, .change = undo});
  });
  return result;
}

std::vector<EntryState> LiveRouter::history(std::int64_t after, std::size_t limit,
                                            std::optional<EntryState::Status> status) const {
  const std::shared_ptr<const live::View> view = parts_->tail.view();
  const live::ChangeLog& log = view->log();
  std::vector<EntryState> states;
  for (std::size_t place = live::place_after(log, after); place < log.size() && states.size() < limit;
       ++place) {
    if (!status || view->status(place) == *status) states.push_back(view->state(place));
  }
  return states;
}

std::size_t LiveRouter::erase(const Erasure& erasure) {
  const Entry entry{.time = record_time(), .change = erasure.record()};
  std::size_t in_file = 0;
  parts_->writer.transaction([&](live::Applier& applier) { in_file = applier.erase(erasure, entry); });
  return in_file;
}

std::size_t LiveRouter::count_in_file(const Erasure& erasure) const {
  const std::shared_ptr<const live::View> view = parts_->tail.view();
  return std::ranges::count_if(view->result.file->rows_with(erasure), [&](std::size_t row) {
    return !std::ranges::binary_search(view->result.erased_rows, row);
  });
}

void LiveRouter::forget(std::span<const StoredErasure> erasures) {
  parts_->applier.with_lock([&](live::Applier& applier) { applier.forget(erasures); });
}

Attempt LiveRouter::reload() {
  return parts_->reloader.reload();
}

bool LiveRouter::start_refit() {
  return parts_->refitter.start_refit();
}

Attempt LiveRouter::last_reload() const {
  return parts_->tail.fault().value_or(parts_->reloader.last());
}

Attempt LiveRouter::last_refit() const {
  return parts_->refitter.last();
}

std::optional<double> LiveRouter::routed_error() const {
  return parts_->refitter.routed_error();
}

std::optional<RoutingCounts> LiveRouter::check_routing() const {
  return parts_->refitter.check_routing();
}

LiveError LiveRouter::live_error(std::int64_t since) const {
  return live::measure(*parts_->tail.view(), since);
}

std::unordered_set<std::string> LiveRouter::labelled_decisions(std::size_t limit) const {
  return live::labelled_in(parts_->tail.view()->resolved, limit);
}

bool LiveRouter::is_stuck() const {
  return parts_->tail.fault().has_value();
}

}  // namespace turnout::serving
