// Erasing from the memory of a replica that cannot follow its store.
#include <algorithm>

#include "serving/live/state.h"

namespace turnout::serving {
namespace {

using live::ChangeLog;

// Nothing if no entry has a text that was erased after it was made.
std::optional<ChangeLog> without(const ChangeLog& log, std::span<const StoredErasure> latest_first) {
  std::vector<Entry> entries(log.size());
  Erasure later;
  bool has_changed = false;
  for (std::size_t place = log.size(); place-- > 0;) {
    Entry& entry = entries[place] = log[place]->entry;
    for (; !latest_first.empty() && latest_first[0].until >= entry.time;
         latest_first = latest_first.subspan(1))
      later.add(latest_first[0].record);
    if (!later.empty() && later.erase_from(entry.change)) has_changed = true;
  }
  if (!has_changed) return std::nullopt;
  ChangeLog rewritten;
  for (Entry& entry : entries) rewritten = live::with_entry(std::move(rewritten), std::move(entry));
  return rewritten;
}

}  // namespace

// Its log gains no entry, so that it can take up the store's where it left off.
void LiveRouter::forget(std::span<const StoredErasure> erasures) {
  State& state = *state_;
  const std::scoped_lock lock(state.teaching);
  const std::shared_ptr<const live::View> before = state.view();
  Erasure all;
  for (const StoredErasure& erasure : erasures) all.add(erasure.record);
  const live::RouterFile& file = state.replayer.file();
  const std::vector<std::size_t> rows = file.rows_with(all);
  const bool has_new_rows = !std::ranges::includes(before->result.erased_rows, rows);
  const std::optional<ChangeLog> log = without(before->log(), erasures);

  live::LogReplayer next = state.replayer;
  if (has_new_rows) {
    next = live::LogReplayer(std::make_shared<const live::RouterFile>(
        file.without(rows), state.options.loading, file.contents_without(rows)));
  }
  std::shared_ptr<const live::View> after;
  if (has_new_rows || log) {
    live::ResolvedLog resolved(log.value_or(before->log()));
    live::ReplayResult result = next.replay(resolved, state.unless_stopping);
    after = std::make_shared<const live::View>(std::move(resolved), before->file, std::move(result));
  }

  const std::scoped_lock no_reading(state.committing);
  if (std::optional<ChangeLog> known = without(state.head_log, erasures)) state.head_log = *std::move(known);
  state.replayer = std::move(next);
  if (has_new_rows) state.taught_file.clear();
  state.show(after ? after : state.view());
}

}  // namespace turnout::serving
