#include "serving/live/teacher.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/hash.h"
#include "routing/router/fitting.h"
#include "routing/router/learning.h"
#include "serving/store/encoding.h"

namespace turnout::serving::live {
namespace {

// Examples that are taught together give a slightly different router than one by one, so the grouping must
// follow from the log alone: each time this many have come in a row, they are taught again as one unit.
// Changing this changes what a version stands for.
constexpr std::size_t kExamplesInUnit = 64;

// `lessons` is a hash of the file and of the lessons that it covers.
std::string fingerprint_of(std::uint64_t lessons, const std::vector<Example>& validation) {
  if (!validation.empty()) lessons = fast_hash(encode(StoredChange{.validation = validation}), lessons);
  return fmt::format("{:016x}", lessons);
}

// For each number of lessons, from 0.
std::vector<std::uint64_t> hashes_of_lessons(std::uint64_t first_key, const Plan& plan) {
  std::vector<std::uint64_t> hashes{first_key};
  for (const Step& step : plan.lessons.from(0)) hashes.push_back(chained(hashes.back(), step.record->digest));
  return hashes;
}

}  // namespace

// Where teaching can stop and go on, among some of a plan's lessons.
struct Way {
  Mark mark_at(std::size_t place) const {
    return {place, chained(origin, place == 0 ? 0 : lessons[place - 1].chain)};
  }

  // How many examples in a row have come before that place since the last whole unit.
  std::size_t loose_before(std::size_t place) const {
    return place == first ? 0 : (place - std::max(first, lessons[place - 1].run)) % kExamplesInUnit;
  }

  bool is_whole_unit_at(std::size_t place) const {
    return place + kExamplesInUnit <= end && lessons[place + kExamplesInUnit - 1].run <= place;
  }

  bool passes(const Mark& mark) const {
    if (mark.lessons < first || mark.lessons > end || mark != mark_at(mark.lessons)) return false;
    const std::size_t loose = loose_before(mark.lessons);
    return loose == 0 || !is_whole_unit_at(mark.lessons - loose);
  }

  const Sequence<Step>& lessons;
  std::uint64_t origin;  // a hash of the router at `first`
  std::size_t first;
  std::size_t end;
};

bool Outcome::passes(const Mark& mark, const Plan& plan) const {
  return Way{plan.lessons, origin, fitted, plan.lessons.size()}.passes(mark);
}

const std::vector<std::size_t>& Teacher::erased_rows(const Plan& plan) {
  if (plan.erased_digest == erased_digest_) return erased_rows_;
  erased_rows_ = file_->rows_with(*plan.erased);
  unerased_ = std::make_shared<const RouterFile>(file_->ignoring(erased_rows_));
  erased_digest_ = plan.erased_digest;
  return erased_rows_;
}

StoredChange Teacher::refit_for(const Plan& plan, std::vector<Example> validation) {
  erased_rows(plan);
  StoredChange refit{.kind = StoredChange::Kind::kRefit,
                     .entries = {plan.last_applied()},
                     .version = fingerprint_of(hashes_of_lessons(first_key(), plan).back(), validation)};
  refit.validation = std::move(validation);
  return refit;
}

void Teacher::remember(const StoredChange& refit, Taught fitted) {
  remembered_.emplace(refit.version, std::move(fitted));
}

// A refit was scored as it was, and so it holds only while all that it was fitted on is as it was.
void Teacher::find_refit(const Plan& plan, Outcome& outcome) {
  const std::uint64_t start = first_key();
  std::vector<std::uint64_t> hashes;
  std::map<std::uint64_t, bool> holds;
  for (std::size_t i = plan.refits.size(); i-- > 0 && !outcome.refit;) {
    const Record& record = *plan.refits[i].record;
    const StoredChange& refit = record.entry.change;
    if (file_->needs_validation() && refit.validation.empty()) continue;
    const std::int64_t last = refit.entries.empty() ? 0 : refit.entries[0];
    const std::size_t covered =
        plan.lessons.partition_point([&](const Step& step) { return step.since <= last; });
    const std::uint64_t key =
        chained(Way{plan.lessons, start, 0, covered}.mark_at(covered).key, record.digest);
    if (!holds_.contains(key)) {
      if (hashes.empty()) hashes = hashes_of_lessons(start, plan);
      holds_[key] = fingerprint_of(hashes[covered], refit.validation) == refit.version;
    }
    if (!holds.emplace(key, holds_[key]).first->second) continue;
    outcome.refit = i;
    outcome.fitted = covered;
    outcome.fingerprint = refit.version;
  }
  holds_ = std::move(holds);
  outcome.origin = outcome.refit ? fast_hash(outcome.fingerprint) : start;
}

// Checkpoints thin out with age, to one for each power of two, so that an undo teaches again a few times as
// many lessons as have followed it.
void Teacher::thin_out(const Way& way) {
  std::map<std::size_t, std::size_t> oldest;  // by the power
  std::size_t settled = way.first;
  const auto power_of = [&](const Mark& mark) { return std::bit_width(way.end - mark.lessons); };
  for (const auto& [mark, taught] : checkpoints_) {
    if (mark.lessons == way.first || !way.passes(mark)) continue;
    std::size_t& place = oldest.try_emplace(power_of(mark), mark.lessons).first->second;
    place = std::min(place, mark.lessons);
    if (way.loose_before(mark.lessons) == 0) settled = std::max(settled, mark.lessons);
  }
  std::erase_if(checkpoints_, [&](const Checkpoint& checkpoint) {
    const Mark& mark = checkpoint.mark;
    return way.passes(mark) && mark.lessons != way.first && mark.lessons != settled &&
           mark.lessons != oldest.at(power_of(mark));
  });
}

// From the furthest checkpoint on the way. There is one at its start.
Taught Teacher::go(const Way& way, const std::string& fingerprint, const ProgressCallback& progress) {
  const routing::Precedent* const precedent = fingerprint == last_fingerprint_ ? last_.get() : nullptr;
  Checkpoint now = *std::ranges::max_element(checkpoints_, {}, [&](const Checkpoint& checkpoint) {
    return way.passes(checkpoint.mark) ? checkpoint.mark.lessons + 1 : 0;
  });
  for (std::size_t place = now.mark.lessons; place < way.end;) {
    if (progress) progress({"applying changes", place, way.lessons.size()});
    const std::size_t count = way.is_whole_unit_at(place) ? kExamplesInUnit : 1;
    std::vector<const Entry*> entries;
    entries.reserve(count);
    for (std::size_t i = 0; i < count; ++i) entries.push_back(&way.lessons[place + i].record->entry);
    // An example that did not wait has just been routed, and says whether it is a correction.
    if (count > 1 || (entries[0]->change.kind == StoredChange::Kind::kExample && !entries[0]->waits)) {
      teach_examples(*unerased_, entries, place, now.taught, progress, precedent);
    } else {
      teach_one(*unerased_, *entries[0], place, now.taught, progress);
    }
    place += count;
    checkpoints_.push_back({way.mark_at(place), now.taught});
    thin_out(way);
  }
  return now.taught;
}

Taught Teacher::make_fit(const Plan& plan, const Outcome& outcome, const Way& way,
                         const ProgressCallback& progress, const Shelf& shelf) {
  if (remembered_ && remembered_->first == outcome.fingerprint) return remembered_->second;
  if (std::optional<Taught> found = shelf.fit ? shelf.fit(outcome.fingerprint) : std::nullopt)
    return *std::move(found);
  Taught taught = go(way, "", progress);
  const StoredChange& refit = plan.refits[*outcome.refit].record->entry.change;
  taught.router = routing::fit_again(taught.router, refit.validation, progress);
  return taught;
}

Outcome Teacher::teach(const Plan& plan, const ProgressCallback& progress, const Shelf& shelf) {
  Outcome outcome{{file_->router()}, file_, erased_rows(plan)};
  find_refit(plan, outcome);
  const Way from_file{plan.lessons, first_key(), 0, outcome.refit ? outcome.fitted : plan.lessons.size()};
  const Way last{plan.lessons, outcome.origin, outcome.fitted, plan.lessons.size()};
  const auto start_of = [&](const Way& way, const auto& make) {
    const Mark start = way.mark_at(way.first);
    const auto found = std::ranges::find(checkpoints_, start, &Checkpoint::mark);
    if (found != checkpoints_.end()) return found->taught;
    Taught made = make();
    checkpoints_.push_back({start, made});
    return made;
  };
  start_of(from_file, [&] { return Taught{file_->without(erased_rows_)}; });
  if (outcome.refit)
    outcome.fit = start_of(last, [&] { return make_fit(plan, outcome, from_file, progress, shelf); });

  const auto is_further = [&](const Mark& mark) {
    return last.passes(mark) && std::ranges::none_of(checkpoints_, [&](const Checkpoint& known) {
             return known.mark.lessons >= mark.lessons && last.passes(known.mark);
           });
  };
  if (auto found = shelf.snapshot ? shelf.snapshot(is_further) : std::nullopt)
    checkpoints_.push_back(*std::move(found));
  outcome.taught = go(last, outcome.fingerprint, progress);

  const Router& fit = outcome.fit ? outcome.fit->router : file_->router();
  last_ = std::make_shared<const routing::Precedent>(
      routing::Precedent{outcome.taught.router, Router::State::of(fit).examples.size()});
  last_fingerprint_ = outcome.fingerprint;
  remembered_.reset();
  std::erase_if(checkpoints_, [&](const Checkpoint& checkpoint) {
    return !from_file.passes(checkpoint.mark) && !last.passes(checkpoint.mark);
  });
  for (const Checkpoint& checkpoint : checkpoints_) {
    const Mark& mark = checkpoint.mark;
    if (last.passes(mark) && last.loose_before(mark.lessons) == 0 &&
        (!outcome.settled || mark.lessons > outcome.settled->mark.lessons))
      outcome.settled = checkpoint;
  }
  return outcome;
}

}  // namespace turnout::serving::live
