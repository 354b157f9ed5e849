#include "serving/live/replay/log_replayer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/hash.h"
#include "routing/router/view.h"
#include "routing/training/learning.h"
#include "routing/training/refit.h"
#include "serving/store/encoding.h"

namespace turnout::serving::live {
namespace {

// Examples that are learned together give a slightly different router than one by one, so the grouping must
// follow from the log alone: each time this many have come in a row, they are learned again as one batch.
// Changing this changes what a version stands for.
constexpr std::size_t kBatchSize = 64;

// `lessons` is a hash of the file and of the lessons that it covers.
std::string fingerprint_of(std::uint64_t lessons, const std::vector<Example>& validation) {
  if (!validation.empty()) lessons = fast_hash(encode(StoredChange{.validation = validation}), lessons);
  return fmt::format("{:016x}", lessons);
}

// One hash for each number of lessons, from 0.
std::vector<std::uint64_t> hashes_of_lessons(std::uint64_t first_key, const ResolvedLog& resolved) {
  std::vector<std::uint64_t> hashes{first_key};
  for (const AppliedEntry& step : resolved.lessons.from(0))
    hashes.push_back(chained(hashes.back(), step.record->digest));
  return hashes;
}

}  // namespace

// A range of a log's lessons, and the positions in it at which a replay can stop and go on.
struct Segment {
  Position position_at(std::size_t place) const {
    return {place, chained(origin, place == 0 ? 0 : lessons[place - 1].chain)};
  }

  // How many examples in a row have come before that place since the last full batch.
  std::size_t unbatched_before(std::size_t place) const {
    return place == first ? 0 : (place - std::max(first, lessons[place - 1].run)) % kBatchSize;
  }

  bool has_full_batch_at(std::size_t place) const {
    return place + kBatchSize <= end && lessons[place + kBatchSize - 1].run <= place;
  }

  bool contains(const Position& position) const {
    if (position.lessons < first || position.lessons > end || position != position_at(position.lessons))
      return false;
    const std::size_t unbatched = unbatched_before(position.lessons);
    return unbatched == 0 || !has_full_batch_at(position.lessons - unbatched);
  }

  const PersistentVector<AppliedEntry>& lessons;
  std::uint64_t origin;  // a hash of the router at `first`
  std::size_t first;
  std::size_t end;
};

bool ReplayResult::contains(const Position& position, const ResolvedLog& resolved) const {
  return Segment{resolved.lessons, origin, fitted, resolved.lessons.size()}.contains(position);
}

const std::vector<std::size_t>& LogReplayer::erased_rows(const ResolvedLog& resolved) {
  if (resolved.erased_digest == erased_digest_) return erased_rows_;
  erased_rows_ = file_->rows_with(*resolved.erased);
  without_erased_ = std::make_shared<const RouterFile>(file_->ignoring(erased_rows_));
  erased_digest_ = resolved.erased_digest;
  return erased_rows_;
}

StoredChange LogReplayer::refit_for(const ResolvedLog& resolved, std::vector<Example> validation) {
  erased_rows(resolved);
  StoredChange refit{.kind = StoredChange::Kind::kRefit,
                     .entries = {resolved.last_applied()},
                     .version = fingerprint_of(hashes_of_lessons(first_key(), resolved).back(), validation)};
  refit.validation = std::move(validation);
  return refit;
}

void LogReplayer::remember(const StoredChange& refit, ReplayState fitted) {
  remembered_.emplace(refit.version, std::move(fitted));
}

// A refit was scored as it was, and so it holds only while all that it was fitted on is as it was.
void LogReplayer::find_refit(const ResolvedLog& resolved, ReplayResult& result) {
  const std::uint64_t start = first_key();
  std::vector<std::uint64_t> hashes;
  std::map<std::uint64_t, bool> holds;
  for (std::size_t i = resolved.refits.size(); i-- > 0 && !result.refit;) {
    const Record& record = *resolved.refits[i].record;
    const StoredChange& refit = record.entry.change;
    if (routing::needs_validation(file_->router()) && refit.validation.empty()) continue;
    const std::int64_t last = refit.entries.empty() ? 0 : refit.entries[0];
    const std::size_t covered =
        resolved.lessons.partition_point([&](const AppliedEntry& step) { return step.since <= last; });
    const std::uint64_t key =
        chained(Segment{resolved.lessons, start, 0, covered}.position_at(covered).key, record.digest);
    if (!holds_.contains(key)) {
      if (hashes.empty()) hashes = hashes_of_lessons(start, resolved);
      holds_[key] = fingerprint_of(hashes[covered], refit.validation) == refit.version;
    }
    if (!holds.emplace(key, holds_[key]).first->second) continue;
    result.refit = i;
    result.fitted = covered;
    result.fingerprint = refit.version;
  }
  holds_ = std::move(holds);
  result.origin = result.refit ? fast_hash(result.fingerprint) : start;
}

// Checkpoints thin out with age, to one for each power of two, so that an undo replays a few times as
// many lessons as have followed it.
void LogReplayer::prune_checkpoints(const Segment& segment) {
  std::map<std::size_t, std::size_t> oldest;  // by the power
  std::size_t settled = segment.first;
  const auto power_of = [&](const Position& position) {
    return std::bit_width(segment.end - position.lessons);
  };
  for (const auto& [position, state] : checkpoints_) {
    if (position.lessons == segment.first || !segment.contains(position)) continue;
    std::size_t& place = oldest.try_emplace(power_of(position), position.lessons).first->second;
    place = std::min(place, position.lessons);
    if (segment.unbatched_before(position.lessons) == 0) settled = std::max(settled, position.lessons);
  }
  std::erase_if(checkpoints_, [&](const Checkpoint& checkpoint) {
    const Position& position = checkpoint.position;
    return segment.contains(position) && position.lessons != segment.first && position.lessons != settled &&
           position.lessons != oldest.at(power_of(position));
  });
}

// Starts from the furthest checkpoint in the segment. There is always one at its start.
ReplayState LogReplayer::replay_segment(const Segment& segment, const std::string& fingerprint,
                                        const ProgressCallback& progress) {
  const routing::VectorCache* const cache = fingerprint == last_fingerprint_ ? last_.get() : nullptr;
  Checkpoint now = *std::ranges::max_element(checkpoints_, {}, [&](const Checkpoint& checkpoint) {
    return segment.contains(checkpoint.position) ? checkpoint.position.lessons + 1 : 0;
  });
  for (std::size_t place = now.position.lessons; place < segment.end;) {
    if (progress) progress({"applying changes", place, segment.lessons.size()});
    const std::size_t count = segment.has_full_batch_at(place) ? kBatchSize : 1;
    std::vector<const Entry*> entries;
    entries.reserve(count);
    for (std::size_t i = 0; i < count; ++i) entries.push_back(&segment.lessons[place + i].record->entry);
    // An example that did not wait has just been routed, and says whether it is a correction.
    if (count > 1 || (entries[0]->change.kind == StoredChange::Kind::kExample && !entries[0]->waits)) {
      apply_examples(*without_erased_, entries, place, now.state, progress, cache);
    } else {
      apply_entry(*without_erased_, *entries[0], place, now.state, progress);
    }
    place += count;
    checkpoints_.push_back({segment.position_at(place), now.state});
    prune_checkpoints(segment);
  }
  return now.state;
}

ReplayState LogReplayer::make_fit(const ResolvedLog& resolved, const ReplayResult& result,
                                  const Segment& segment, const ProgressCallback& progress,
                                  const StoredStates& stored_states) {
  if (remembered_ && remembered_->first == result.fingerprint) return remembered_->second;
  if (std::optional<ReplayState> found =
          stored_states.fit ? stored_states.fit(result.fingerprint) : std::nullopt)
    return *std::move(found);
  ReplayState state = replay_segment(segment, "", progress);
  const StoredChange& refit = resolved.refits[*result.refit].record->entry.change;
  state.router = routing::fit_again(state.router, refit.validation, progress);
  return state;
}

ReplayResult LogReplayer::replay(const ResolvedLog& resolved, const ProgressCallback& progress,
                                 const StoredStates& stored_states) {
  ReplayResult result{{file_->router()}, file_, erased_rows(resolved)};
  find_refit(resolved, result);
  const Segment from_file{resolved.lessons, first_key(), 0,
                          result.refit ? result.fitted : resolved.lessons.size()};
  const Segment last{resolved.lessons, result.origin, result.fitted, resolved.lessons.size()};
  const auto start_of = [&](const Segment& segment, const auto& make) {
    const Position start = segment.position_at(segment.first);
    const auto found = std::ranges::find(checkpoints_, start, &Checkpoint::position);
    if (found != checkpoints_.end()) return found->state;
    ReplayState made = make();
    checkpoints_.push_back({start, made});
    return made;
  };
  start_of(from_file, [&] { return ReplayState{routing::without_rows(file_->router(), erased_rows_)}; });
  if (result.refit)
    result.fit =
        start_of(last, [&] { return make_fit(resolved, result, from_file, progress, stored_states); });

  const auto is_further = [&](const Position& position) {
    return last.contains(position) && std::ranges::none_of(checkpoints_, [&](const Checkpoint& known) {
             return known.position.lessons >= position.lessons && last.contains(known.position);
           });
  };
  if (auto found = stored_states.snapshot ? stored_states.snapshot(is_further) : std::nullopt)
    checkpoints_.push_back(*std::move(found));
  result.state = replay_segment(last, result.fingerprint, progress);

  const Router& fit = result.fit ? result.fit->router : file_->router();
  last_ = std::make_shared<const routing::VectorCache>(
      routing::VectorCache{result.state.router, routing::examples_of(fit).size()});
  last_fingerprint_ = result.fingerprint;
  remembered_.reset();
  std::erase_if(checkpoints_, [&](const Checkpoint& checkpoint) {
    return !from_file.contains(checkpoint.position) && !last.contains(checkpoint.position);
  });
  for (const Checkpoint& checkpoint : checkpoints_) {
    const Position& position = checkpoint.position;
    if (last.contains(position) && last.unbatched_before(position.lessons) == 0 &&
        (!result.settled || position.lessons > result.settled->position.lessons))
      result.settled = checkpoint;
  }
  return result;
}

}  // namespace turnout::serving::live
