#include "serving/live/applier.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "routing/router/loading.h"
#include "routing/router/view.h"
#include "routing/training/learning.h"
#include "serving/live/eraser.h"
#include "serving/live/replay/serialization.h"

namespace turnout::serving::live {
namespace {

// The refit that is in force, as a shared store takes it. The store keeps no other, so none has a text that
// has been erased.
class SerializedFit {
 public:
  SerializedFit(const ReplayResult& result, const SharedStore::Head& head) {
    if (head.fit == result.fingerprint) return;
    if (result.fit) contents_ = serialize(*result.fit);
    stored_ = StoredRouter{.key = result.fingerprint, .pieces = layout_.emplace(contents_).pieces};
  }

  // It borrows from this object. There is none if the store has that refit already.
  const std::optional<StoredRouter>& stored() const { return stored_; }

 private:
  Safetensors contents_;
  std::optional<SafetensorsLayout> layout_;
  std::optional<StoredRouter> stored_;
};

template <typename Load>
auto load_from_store(const Load& load) {
  try {
    return load();
  } catch (const StoreError&) {
    throw;
  } catch (const Error& error) {
    throw Unloadable(error.what());
  }
}

}  // namespace

FileVersion FileVersion::load(const Context& context, Safetensors contents, const std::string& shown,
                              const Runtime& runtime, std::span<const Router> peers) {
  const Router router = routing::router_from(contents, shown, context.options.loading, runtime, peers);
  routing::require_llm_url(router);
  return {router.info().version,
          LogReplayer(std::make_shared<const RouterFile>(router, std::move(contents)))};
}

FileVersion FileVersion::read(const Context& context, const Runtime& runtime, std::span<const Router> peers) {
  return load(context, read_contents(context.options.file, peers), context.options.file, runtime, peers);
}

FileVersion FileVersion::fetch(const Context& context, const SharedStore::Head& head, const Runtime& runtime,
                               std::span<const Router> peers) {
  constexpr const char* kName = "the store's router file";
  std::optional<Safetensors> contents =
      assemble(feed_of(*context.shared, context.options.name, head.file), kName, peers);
  if (!contents) throw WriteConflict();
  return {head.file_note, load(context, *std::move(contents), kName, runtime, peers).replayer};
}

void FileVersion::remove_rows(const std::vector<std::size_t>& rows) {
  if (rows.empty()) return;
  const RouterFile& file = replayer.file();
  replayer = LogReplayer(std::make_shared<const RouterFile>(routing::without_rows(file.router(), rows),
                                                            file.contents_without(rows)));
}

ChangeLog read_log(const Context& context) {
  constexpr std::size_t kEntriesInTask = 4096;
  std::vector<Entry> entries = context.store.entries(context.options.name);
  std::vector<std::shared_ptr<const Record>> records(entries.size());
  ThreadPool(entries.size() > kEntriesInTask ? context.runtime.threads : 1)
      .for_ranges(entries.size(), kEntriesInTask, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i)
          records[i] = std::make_shared<const Record>(std::move(entries[i]));
      });
  ChangeLog log;
  for (auto& record : records) log.push_back(std::move(record));
  return log;
}

void Applier::serve(FileVersion file, const std::string& file_key, const std::function<ChangeLog()>& log) {
  replayer_ = std::move(file.replayer);
  StoredStates stored = checkpointer_.stored_states(replayer_.file());
  // The snapshot is nearly always wanted, so it is loaded while the log is still being read.
  std::optional<Checkpoint> snapshot;
  if (context_.shared == nullptr) {
    snapshot = stored.snapshot([](const Position&) { return true; });
    stored.snapshot = [&](const IsWanted& is_wanted) {
      return snapshot && is_wanted(snapshot->position) ? snapshot : std::nullopt;
    };
  }
  const ResolvedLog resolved(log());
  const auto view = std::make_shared<const View>(resolved, file.name, replayer_.replay(resolved, {}, stored));
  tail_.publish(file_key, view);
}

EntryState Applier::commit(const Entry& entry) {
  const std::shared_ptr<const View> before = tail_.view();
  ReplayResult result = before->result;
  if (entry.waits && is_lesson(entry.change.kind)) {
    // It changes nothing yet, but must be one that the router could learn.
    ReplayState trial{result.state.router};
    apply_examples(replayer_.file(), std::array{&entry}, 0, trial, {});
    if (!trial.remarks.empty()) fail<UsageError>("{}", trial.remarks[0].reason);
  } else if (!entry.waits) {
    result = replayer_.replay(before->resolved.with(entry), context_.unless_stopping,
                              stored_fit(replayer_.file(), tail_.head().fit));
    if (entry.change.kind != StoredChange::Kind::kErase)
      context_.refuse_if_unusable(before->snapshot->router, result.state.router);
  }
  if (context_.shared == nullptr) return tail_.commit(entry, result, std::nullopt);
  const SerializedFit fit(result, tail_.head());
  return tail_.commit(entry, result, fit.stored());
}

EntryState Applier::commit_refit(const StoredChange& refit, const ReplayState& fitted) {
  replayer_.remember(refit, fitted);
  return commit({.time = record_time(), .change = refit});
}

void Applier::replace_file(FileVersion& next, const SharedStore::Head& expected, const Renaming& renaming) {
  const ResolvedLog resolved = tail_.resolved();
  if (context_.shared != nullptr) {
    commit_file(next, expected, renaming(resolved));
  } else {
    ReplayResult result = next.replayer.replay(resolved.with(renaming(resolved)), context_.unless_stopping);
    const std::unique_lock paused = checkpointer_.pause();  // first, so that no switch waits for a snapshot
    tail_.replace_local_file([&](const ResolvedLog& now) {
      const std::optional<Entry> entry = renaming(now);  // again, since a switch may have come
      auto view = std::make_shared<const View>(now.with(entry), next.name, std::move(result));
      try {
        checkpointer_.put_file(*view, entry.has_value());
      } catch (const StoreError&) {
        if (entry) throw;  // without an entry the checkpointer goes on trying, and says so
      }
      return view;
    });
    replayer_ = next.replayer;
  }
  lessons_at_refit = 0;
}

std::size_t Applier::erase(const Erasure& erasure, const Entry& entry) {
  const std::shared_ptr<const View> before = tail_.view();
  // A refit may have been committed since the store erased the text, with that among its validation examples.
  const auto has_text = [&](const AppliedEntry& refit) {
    return has_text_of(erasure, refit.record->entry.change);
  };
  if (std::ranges::any_of(before->resolved.refits.from(0), has_text)) context_.store.erase(erasure);
  const std::size_t in_file = replayer_.file().rows_with(erasure).size();

  Erasure recorded;  // what a replay will find, which has only the entry's hashes
  recorded.add(entry.change);
  if (context_.shared == nullptr) {
    const ChangeLog log = read_log(context_);  // the store has rewritten entries
    tail_.commit_erasure(log, entry,
                         replayer_.replay(ResolvedLog(with_next(log, entry)), context_.unless_stopping));
  } else if (replayer_.file().rows_with(recorded).empty()) {
    commit(entry);
  } else {  // the store's copy of the file is written again without the text, under the same name
    FileVersion next{before->file, replayer_};
    commit_file(next, tail_.head(), entry);
  }
  checkpointer_.clean();
  return in_file;
}

// The log gains no entry, so that the replica can take up the store's where it left off.
void Applier::forget(std::span<const StoredErasure> erasures) {
  const std::shared_ptr<const View> before = tail_.view();
  Erasure all;
  for (const StoredErasure& erasure : erasures) all.add(erasure.record);
  const std::vector<std::size_t> rows = replayer_.file().rows_with(all);
  const bool has_new_rows = !std::ranges::includes(before->result.erased_rows, rows);
  const std::optional<ChangeLog> log = without_erased(before->log(), erasures);

  FileVersion next{before->file, replayer_};
  if (has_new_rows) next.remove_rows(rows);
  std::shared_ptr<const View> after;
  if (has_new_rows || log) {
    const ResolvedLog resolved(log.value_or(before->log()));
    after = std::make_shared<const View>(resolved, next.name,
                                         next.replayer.replay(resolved, context_.unless_stopping));
  }
  replayer_ = std::move(next.replayer);
  tail_.forget(erasures, std::move(after), has_new_rows);
}

void Applier::apply_known() {
  const LogTail::Known known = tail_.known();
  if (!known.is_behind) return;
  const SharedStore::Head& head = known.head;
  const std::shared_ptr<const View> before = tail_.view();
  if (head.file.empty() && !head.is_open_to(before->file)) {
    fail<Unloadable>(
        "an erasure has taken the router's file out of the store; start a replica that has that file, or ask "
        "this one to reload");
  }
  FileVersion next{before->file, replayer_};
  const bool has_new_file = !head.file.empty() && head.file != known.applied_file;
  if (has_new_file && head.file == replayer_.file().checksum()) {
    next.name = head.file_note;
  } else if (has_new_file) {
    next = load_from_store([&] {
      return FileVersion::fetch(context_, head, context_.runtime, {&replayer_.file().router(), 1});
    });
  }
  StoredStates stored = stored_fit(next.replayer.file(), head.fit);
  if (has_new_file) stored.snapshot = checkpointer_.stored_states(next.replayer.file()).snapshot;
  const ResolvedLog resolved = before->resolved.updated_to(known.log);
  const auto view = std::make_shared<const View>(
      resolved, next.name, next.replayer.replay(resolved, context_.unless_stopping, stored));
  if (!known.applied_file.empty() && next.name != before->file)
    context_.log(fmt::format("now at version {}, with another replica's file", view->snapshot->version));

  replayer_ = std::move(next.replayer);
  if (has_new_file) lessons_at_refit = 0;
  tail_.publish(head.file, view);
}

// A replica that does not serve this router cannot take a text out of its file, and so takes out the whole
// file. An erasure that the router has inherited from other logs leaves the text in it.
void Applier::restore_file() {
  const LogTail::Known known = tail_.known();
  const SharedStore::Head& head = known.head;
  const std::shared_ptr<const View> now = tail_.view();
  // Only examples count: a route that loses its description may get one from its name, which may match again.
  const bool has_erased_example = std::ranges::any_of(now->result.erased_rows, [&](std::size_t row) {
    return routing::examples_of(now->result.file->router()).origin(row) == routing::Origin::kExample;
  });
  if (head.file_note != now->file || (!head.file.empty() && !has_erased_example)) return;
  const std::shared_ptr<void> lock =
      try_lock_for_upload(*context_.shared, "putting back " + context_.options.name);
  FileVersion next{now->file, replayer_};
  if (lock && (head.file.empty() || head.file == known.applied_file)) commit_file(next, head, std::nullopt);
}

StoredStates Applier::stored_fit(const RouterFile& file, const std::string& fit_key) const {
  if (context_.shared == nullptr) return {checkpointer_.stored_states(file).fit};
  return {[this, &file, fit_key](const std::string& fingerprint) -> std::optional<ReplayState> {
    constexpr const char* kName = "the store's refit";
    if (fingerprint != fit_key) return std::nullopt;
    std::optional<std::string> note;
    const auto feed = [&](const ByteSink& sink) {
      return (note = context_.shared->read_router(context_.options.name, fit_key, sink)).has_value();
    };
    return load_from_store([&] {
      const std::optional<Safetensors> contents = assemble(feed, kName, {&file.router(), 1});
      if (!contents) throw WriteConflict();
      ReplayState state = deserialize(*contents, kName, file);
      if (!note->empty()) state.remarks = remarks_in(*note);
      return state;
    });
  }};
}

void Applier::commit_file(FileVersion& next, const SharedStore::Head& expected,
                          const std::optional<Entry>& entry) {
  const ResolvedLog resolved = tail_.resolved().with(entry);
  next.remove_rows(next.replayer.erased_rows(resolved));
  ReplayResult result = next.replayer.replay(resolved, context_.unless_stopping);
  const RouterFile& file = next.replayer.file();
  const SafetensorsLayout layout(file.contents());
  const SerializedFit fit(result, tail_.head());
  tail_.commit_file({entry, StoredRouter{file.checksum(), next.name, layout.pieces}, fit.stored()}, expected,
                    next.name, std::move(result));
  replayer_ = next.replayer;
}

}  // namespace turnout::serving::live
