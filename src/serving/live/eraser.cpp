#include "serving/live/eraser.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/fail.h"
#include "serving/live/replay/erased_rows.h"
#include "serving/store/encoding.h"

namespace turnout::serving {
namespace {

using std::chrono::seconds;
using Stage = StoredErasure::Stage;
using Clock = std::chrono::steady_clock;

constexpr SharedStore::LockTerms kErasing{.wait = seconds(40), .lease = seconds(600)};
constexpr const char* kLock = "erasing";

}  // namespace

std::shared_ptr<void> try_lock_for_upload(SharedStore& store, const std::string& name) {
  const std::shared_ptr<void> alone = store.lock(name, {.wait = {}, .lease = kErasing.lease});
  if (!alone) return nullptr;
  const std::shared_ptr<void> no_erasing =
      store.lock(kLock, {.wait = {}, .lease = kErasing.lease, .is_exclusive = false});
  return no_erasing ? std::make_shared<std::vector<std::shared_ptr<void>>>(std::vector{alone, no_erasing})
                    : nullptr;
}

Eraser::Eraser(Store& store, const std::vector<std::unique_ptr<LiveRouter>>& routers, LiveRouter::Log log)
    : store_(store), routers_(routers), log_(std::move(log)) {
  if (shared_ != nullptr) finisher_ = std::jthread(std::bind_front(&Eraser::finish_in_background, this));
}

std::shared_ptr<void> Eraser::lock_among_replicas(const SharedStore::LockTerms& terms) {
  if (shared_ == nullptr) return nullptr;
  std::shared_ptr<void> lock = shared_->lock(kLock, terms);
  if (!lock) fail<StoreError>("another replica is erasing a text; try again");
  return lock;
}

Eraser::Pause Eraser::pause() {
  return {std::shared_lock(erasing_),
          lock_among_replicas({.wait = seconds(5), .lease = seconds(30), .is_exclusive = false})};
}

// A router that is stuck cannot rewrite what the store keeps, so it is treated as one that is not served.
std::vector<LiveRouter*> Eraser::current_routers() const {
  std::vector<LiveRouter*> current;
  for (const auto& served : routers_) {
    if (!served->is_stuck()) current.push_back(served.get());
  }
  return current;
}

std::set<std::string> Eraser::other_routers(const std::vector<LiveRouter*>& current) {
  std::set<std::string> names;
  for (std::string& name : shared_ != nullptr ? shared_->all_routers() : store_.routers())
    names.insert(std::move(name));
  for (const Blob& blob : store_.blobs()) {
    if (blob.kind != BlobKind::kPlain) names.insert(blob.router);
  }
  for (const LiveRouter* served : current) names.erase(served->options().name);
  return names;
}

Eraser::Found Eraser::count(const Erasure& erasure) {
  Found found{store_.count(erasure)};
  const std::vector<LiveRouter*> current = current_routers();
  for (const LiveRouter* served : current) found.in_files += served->count_in_file(erasure);
  const std::set<std::string> others = other_routers(current);
  for (const Blob& blob : store_.blobs()) {
    if (blob.kind == BlobKind::kRouterFile && others.contains(blob.router))
      found.in_files += live::count_rows_with(live::feed_of(store_, blob), erasure).value_or(0);
  }
  if (shared_ == nullptr) return found;
  for (const std::string& router : others)
    found.in_files +=
        live::count_rows_with(live::feed_of(*shared_, router, shared_->head(router).file), erasure)
            .value_or(0);
  return found;
}

Eraser::Found Eraser::erase(const Erasure& erasure) {
  const std::scoped_lock here(erasing_);
  const std::shared_ptr<void> elsewhere = lock_among_replicas(kErasing);
  return apply(erasure);
}

Eraser::Found Eraser::apply(const Erasure& erasure) {
  Found found{store_.erase(erasure)};
  const std::vector<LiveRouter*> current = current_routers();
  for (LiveRouter* served : current) {
    const std::size_t rows = served->erase(erasure);
    if (rows > 0 && shared_ != nullptr) drop_snapshots(served->options().name);  // it may be behind by now
    found.in_files += rows;
  }
  for (const std::string& router : other_routers(current))
    found.in_files += erase_from_unserved(router, erasure);
  if (shared_ == nullptr) return found;
  shared_->mark_applied(erasure.record());
  read_unfinished();
  return found;
}

// Writing a file without the text takes its model. So the file is taken out, and whoever serves it puts it
// back. The entry comes first, so that no file with the text can be stored meanwhile.
std::size_t Eraser::erase_from_unserved(const std::string& router, const Erasure& erasure) {
  store_.append(router, {.time = record_time(), .change = erasure.record()});
  std::size_t found = 0;
  for (const Blob& blob : store_.blobs()) {
    if (blob.kind != BlobKind::kRouterFile || blob.router != router) continue;
    const std::optional<std::size_t> rows = live::count_rows_with(live::feed_of(store_, blob), erasure);
    if (rows == 0U) continue;
    drop_snapshots(router);
    store_.drop_blob(router, blob.name);
    found += rows.value_or(0);
  }
  if (shared_ == nullptr) return found;

  SharedStore::Head head = shared_->head(router);
  const std::string file = head.file;
  const std::optional<std::size_t> rows =
      live::count_rows_with(live::feed_of(*shared_, router, file), erasure);
  if (rows == 0U) return found;
  drop_snapshots(router);
  const SharedStore::Commit without{.file = StoredRouter{.note = head.file_note}, .fit = StoredRouter()};
  while (head.file == file && !shared_->commit(router, head, without)) head = shared_->head(router);
  return found + rows.value_or(0);
}

void Eraser::drop_snapshots(const std::string& router) {
  for (const Blob& blob : store_.blobs()) {
    if (blob.kind == BlobKind::kSnapshot && blob.router == router) store_.drop_blob(router, blob.name);
  }
}

// An erasure that the database has lost is begun again, and is then finished like any that was cut short.
void Eraser::read_erasures() {
  for (std::string ticket = shared_->ticket_of_erasures(); ticket != ticket_;) {
    std::vector<StoredErasure> stored = shared_->erasures();
    std::map<std::string, std::int64_t> until;
    for (const StoredErasure& erasure : stored) until[encode(erasure.record)] = erasure.until;
    std::size_t lost = 0;
    for (StoredErasure& erasure : known_) {
      if (until[encode(erasure.record)] >= erasure.until) continue;
      shared_->begin_erasure(erasure.record);
      erasure.until = std::min(erasure.until, record_time());  // by this replica's clock, as it now is there
      ++lost;
    }
    if (lost == 0) {
      known_ = std::move(stored);
      ticket_ = ticket;
    } else if (log_) {
      log_(fmt::format("the store has lost erasures, as after a restore; making {} again", lost));
    }
    ticket = shared_->ticket_of_erasures();
  }
}

std::vector<StoredErasure> Eraser::read_unfinished() {
  const std::scoped_lock lock(reading_);
  read_erasures();
  for (const auto& served : routers_) {
    std::string& forgotten = forgotten_[served.get()];
    if (!served->is_stuck()) {
      forgotten.clear();
    } else if (forgotten != ticket_) {
      served->forget(known_);
      forgotten = ticket_;
    }
  }
  std::vector<StoredErasure> unfinished;
  std::ranges::copy_if(known_, std::back_inserter(unfinished),
                       [](const StoredErasure& erasure) { return erasure.stage != Stage::kPurged; });
  return unfinished;
}

// Returns false if work remains.
bool Eraser::finish(const std::stop_token& stop) {
  const std::shared_ptr<void> alone =
      shared_->lock("finishing erasures", {.wait = {}, .lease = seconds(3600)});
  if (!alone) return false;
  const auto is_begun = [](const StoredErasure& erasure) { return erasure.stage == Stage::kBegun; };
  while (!stop.stop_requested() && std::ranges::any_of(read_unfinished(), is_begun)) {
    const std::scoped_lock here(erasing_);
    const std::shared_ptr<void> elsewhere =
        shared_->lock(kLock, {.wait = seconds(2), .lease = kErasing.lease});
    if (!elsewhere) return false;  // it may be under way
    const std::vector<StoredErasure> unfinished = read_unfinished();
    const auto next = std::ranges::find_if(unfinished, is_begun);
    if (next == unfinished.end()) break;
    Erasure erasure;
    erasure.add(next->record);
    if (erasure.record() != next->record)
      fail<StoreError>("the store has an erasure of an unknown kind; upgrade turnout");
    apply(erasure);
  }
  return !stop.stop_requested() && store_.purge();
}

// Each try may lock a table for a while, so tries that fail become rarer. The first try waits a little, to
// leave the work to the replica that was asked.
void Eraser::finish_in_background(const std::stop_token& stop) {
  constexpr seconds kCheckInterval{1};
  constexpr seconds kMaxBackoff{600};
  seconds pause = kCheckInterval;
  Clock::time_point due = Clock::now();
  std::string fault;
  std::int64_t latest = 0;
  for (; !stop.stop_requested(); sleep_unless_stopped(stop, kCheckInterval)) {
    try {
      const std::vector<StoredErasure> unfinished = read_unfinished();
      if (unfinished.empty()) continue;
      if (std::exchange(latest, unfinished[0].until) != unfinished[0].until) {
        pause = kCheckInterval;
        due = Clock::now() + pause;
        fault.clear();
      }
      if (Clock::now() < due) continue;
      pause = std::min(2 * pause, kMaxBackoff);
      due = Clock::now() + pause;
      if (finish(stop) && log_) log_("no erased text is left in the store's tables");
    } catch (const StoreUnreachable&) {
      continue;  // the store logs an outage itself
    } catch (const std::exception& error) {
      if (std::exchange(fault, error.what()) != error.what() && log_)
        log_(fmt::format("an erasure cannot be finished for now: {}", fault));
    }
  }
}

}  // namespace turnout::serving
