#include "serving/live/checkpointer.h"

#include <fmt/core.h>

#include <sstream>
#include <utility>

#include "serving/live/eraser.h"
#include "serving/live/replay/serialization.h"

namespace turnout::serving::live {
namespace {

constexpr const char* kRefit = "refit";
constexpr const char* kSnapshot = "snapshot";

struct SnapshotNote {
  static SnapshotNote parse(const std::string& text) {
    SnapshotNote note;
    std::istringstream(text) >> note.position.lessons >> note.position.key >> note.entries >> note.file;
    return note;
  }
  std::string text() const {
    return fmt::format("{} {} {} {}", position.lessons, position.key, entries, file);
  }

  Position position{};
  std::size_t entries = 0;  // how many the log had
  std::string file{};       // the file's source()
};

std::string note_of_file(const View& view) {
  const RouterFile& file = *view.result.file;
  return fmt::format("{} {} {}", view.file, file.source(), file.key_without(view.result.erased_rows));
}

std::string note_of_fit(const std::string& fingerprint, const RouterFile& file) {
  return fmt::format("{} {}", fingerprint, file.source());
}

}  // namespace

std::string name_of_accepted(const Blob& blob) {
  return blob.note.substr(0, blob.note.find(' '));
}

std::optional<ReplayState> Checkpointer::load(const Blob& blob, const RouterFile& file) const try {
  const std::optional<Safetensors> contents = read_contents(store_, blob, {});
  return contents ? std::optional(deserialize(*contents, blob.name, file)) : std::nullopt;
} catch (const StoreError&) {
  throw;
} catch (const Error&) {
  store_.drop_blob(router_, blob.name);
  return std::nullopt;
}

StoredStates Checkpointer::stored_states(const RouterFile& file) const {
  const auto fit = [this, &file](const std::string& fingerprint) -> std::optional<ReplayState> {
    const std::optional<Blob> blob = store_.find_blob(router_, kRefit);
    return blob && blob->note == note_of_fit(fingerprint, file) ? load(*blob, file) : std::nullopt;
  };
  const auto snapshot = [this, &file](const IsWanted& is_wanted) -> std::optional<Checkpoint> {
    const std::optional<Blob> blob = store_.find_blob(router_, kSnapshot);
    if (!blob) return std::nullopt;
    const SnapshotNote note = SnapshotNote::parse(blob->note);
    if (note.file != file.source() || !is_wanted(note.position)) return std::nullopt;
    std::optional<ReplayState> state = load(*blob, file);
    return state ? std::optional(Checkpoint{note.position, *std::move(state)}) : std::nullopt;
  };
  return {fit, snapshot};
}

void Checkpointer::put_file(const View& view, bool with_entry) {
  const Blob blob{router_, kAcceptedFile, BlobKind::kRouterFile, note_of_file(view)};
  const Safetensors contents = view.result.file->contents_without(view.result.erased_rows);
  const SafetensorsLayout layout(contents);
  if (with_entry) {
    store_.append_with_blob(router_, view.log().back()->entry, blob, layout.pieces);
  } else {
    store_.put_blob(blob, layout.pieces);
  }
}

void Checkpointer::put(const char* name, std::string note, const ReplayState& state) {
  const Safetensors contents = serialize(state);
  store_.put_blob({router_, name, BlobKind::kSnapshot, std::move(note)}, SafetensorsLayout(contents).pieces);
}

void Checkpointer::drop_outdated(const View& view) {
  const RouterFile& file = *view.result.file;
  if (const std::optional<Blob> blob = store_.find_blob(router_, kSnapshot)) {
    const SnapshotNote note = SnapshotNote::parse(blob->note);
    const bool is_of_later_log = store_.is_shared() && note.entries > view.log().size();
    if (!is_of_later_log &&
        (note.file != file.source() || !view.result.contains(note.position, view.resolved)))
      store_.drop_blob(router_, kSnapshot);
  }
  const std::optional<Blob> fit = store_.find_blob(router_, kRefit);
  if (fit && (store_.is_shared() || fit->note != note_of_fit(view.result.fingerprint, file)))
    store_.drop_blob(router_, kRefit);

  const std::optional<Blob> accepted = store_.find_blob(router_, kAcceptedFile);
  if (store_.is_shared()) {  // such a blob came with a migration from SQLite
    if (accepted) store_.drop_blob(router_, kAcceptedFile);
  } else if (accepted && accepted->note != note_of_file(view)) {
    put_file(view, false);
  }
}

// There is none while the replica is behind its store, or holds a switch that the store lacks.
std::shared_ptr<const View> Checkpointer::view_to_store() const {
  const auto [view, snapshot] = tail_.published();
  return snapshot == view->snapshot ? view : nullptr;
}

void Checkpointer::start() {
  thread_ = std::jthread([this] { update_in_background(); });
}

// Most changes leave nothing to store, and cost the store no call.
void Checkpointer::update_in_background() {
  constexpr std::chrono::minutes kRecheckInterval{1};
  std::string done;
  std::string fault;
  std::chrono::steady_clock::time_point last;
  do {
    const std::shared_ptr<const View> view = view_to_store();
    if (!view) continue;
    const ReplayResult& result = view->result;
    std::string wanted =
        fmt::format("{} {} {}", result.file->checksum(), result.settled ? result.settled->position.key : 0,
                    view->resolved.erased_digest);
    if (wanted == done && std::chrono::steady_clock::now() - last < kRecheckInterval) continue;
    done = std::move(wanted);
    last = std::chrono::steady_clock::now();
    try {
      update();
      fault.clear();
    } catch (const StoreUnreachable&) {
      continue;  // the store logs an outage itself
    } catch (const std::exception& error) {
      if (std::exchange(fault, error.what()) != error.what())
        context_.log(fmt::format("its snapshot or the copy of its file cannot be stored for now: {}", fault));
    }
  } while (tail_.view_changed.wait(context_.stop, kRecheckInterval));
}

void Checkpointer::clean() {
  const std::scoped_lock lock(mutex_);
  if (const std::shared_ptr<const View> view = view_to_store()) drop_outdated(*view);
}

// Drops what is outdated, and then stores what is missing.
void Checkpointer::update() {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<const View> view = view_to_store();
  if (!view) return;
  drop_outdated(*view);
  const ReplayResult& result = view->result;
  SharedStore* const shared = context_.shared;
  if (shared == nullptr && !store_.find_blob(router_, kAcceptedFile)) put_file(*view, false);
  if (shared == nullptr && result.fit && !store_.find_blob(router_, kRefit))
    put(kRefit, note_of_fit(result.fingerprint, *result.file), *result.fit);

  const std::optional<Blob> last = store_.find_blob(router_, kSnapshot);
  const std::size_t covered = last ? SnapshotNote::parse(last->note).position.lessons : result.fitted;
  if (!result.settled || result.settled->position.lessons < covered + context_.options.snapshot_every) return;
  std::shared_ptr<void> uploading;
  if (shared != nullptr) {
    uploading = try_lock_for_upload(*shared, "keeping " + router_);
    if (!uploading) return;
    for (const Entry& later : store_.entries(router_, std::ssize(view->log()))) {
      if (later.change.kind == StoredChange::Kind::kErase) return;  // the snapshot may have its text
    }
  }
  put(kSnapshot, SnapshotNote{result.settled->position, view->log().size(), result.file->source()}.text(),
      result.settled->state);
}

}  // namespace turnout::serving::live
