#include "live/teacher.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "router/fitting.h"

namespace turnout::live {
namespace {

// Examples that are taught together give a slightly different router than one by one, so the grouping must
// follow from the log alone: each time this many have come in a row, they are taught again as one unit.
// Changing this changes what a version stands for.
constexpr std::size_t kExamplesInUnit = 64;

std::uint64_t chained(std::uint64_t key, std::uint64_t value) {
  return fast_hash(fmt::format("{}", value), key);
}

// Checkpoints thin out with age, at most two for each power of four, so that an undo teaches again a few
// times as many lessons as have followed it.
bool is_worth_keeping(std::size_t count, std::size_t total) {
  std::size_t spacing = 1;
  while (count % (4 * spacing) == 0) spacing *= 4;
  return total - count < 2 * spacing;
}

}  // namespace

// Some lessons, or a refit if there are none.
struct Teacher::Unit {
  std::size_t first;
  std::size_t count;
  std::uint64_t key;
  bool is_kept = false;
};

void Teacher::forget(const std::vector<std::int64_t>& keys) {
  if (keys == erased_) return;
  erased_rows_ = file_->rows_with(keys);
  erased_ = keys;
}

std::uint64_t Teacher::first_key() const {
  std::uint64_t key = fast_hash(file_->hash());
  for (const std::size_t row : erased_rows_) key = chained(key, row);
  return key;
}

std::string Teacher::fingerprint(std::span<const Step> lessons) const {
  std::uint64_t key = first_key();
  for (const Step& step : lessons) key = chained(key, step.record->digest);
  return fmt::format("{:016x}", key);
}

StoredChange Teacher::refit_for(const Plan& plan) {
  forget(plan.erased);
  return {.kind = StoredChange::Kind::kRefit,
          .entries = {plan.last_applied},
          .version = fingerprint(plan.lessons)};
}

void Teacher::remember(const StoredChange& refit, Taught fitted) {
  checkpoints_.insert_or_assign(fast_hash(refit.version), std::move(fitted));
}

std::vector<Teacher::Unit> Teacher::units_of(const Plan& plan, Outcome& outcome) const {
  // A refit was scored as it was, and so it holds only while all that it was fitted on is as it was.
  for (std::size_t i = plan.refits.size(); i-- > 0 && !outcome.refit;) {
    const StoredChange& refit = plan.refits[i].record->entry.change;
    const std::int64_t last = refit.entries.empty() ? 0 : refit.entries[0];
    const std::span covered(plan.lessons.begin(),
                            std::ranges::upper_bound(plan.lessons, last, {}, &Step::since));
    if (fingerprint(covered) != refit.version) continue;
    outcome.refit = i;
    outcome.fitted = covered.size();
    outcome.fingerprint = refit.version;
  }

  std::vector<Unit> units;
  std::vector<std::size_t> settled;  // the units that further examples cannot regroup
  std::uint64_t key = first_key();
  const auto add = [&](std::size_t first, std::size_t end) {
    for (std::size_t run_end = first; first < end; first += units.back().count) {
      run_end = std::max(run_end, first);
      while (run_end < end && plan.lessons[run_end].record->entry.change.kind == StoredChange::Kind::kExample)
        ++run_end;
      const std::size_t count = run_end - first >= kExamplesInUnit ? kExamplesInUnit : 1;
      key = chained(key, count);
      for (const Step& step : std::span(plan.lessons).subspan(first, count))
        key = chained(key, step.record->digest);
      if (count > 1 || run_end == first || run_end < plan.lessons.size()) settled.push_back(units.size());
      units.push_back({first, count, key});
    }
  };
  if (outcome.refit) {
    add(0, outcome.fitted);
    key = fast_hash(outcome.fingerprint);
    units.push_back({outcome.fitted, 0, key, true});
  }
  add(outcome.fitted, plan.lessons.size());

  for (std::size_t i = 0; i < settled.size(); ++i)
    units[settled[i]].is_kept = is_worth_keeping(i + 1, settled.size());
  // The last may belong to a change that is then refused.
  for (Unit& unit : std::span(units).last(std::min<std::size_t>(units.size(), 2))) unit.is_kept = true;
  return units;
}

void Teacher::carry_out(const Unit& unit, const Plan& plan, Taught& taught,
                        const ProgressCallback& progress) const {
  std::vector<const Entry*> entries;
  entries.reserve(unit.count);
  for (const Step& step : std::span(plan.lessons).subspan(unit.first, unit.count))
    entries.push_back(&step.record->entry);
  if (unit.count == 0) taught.router = fit_again(taught.router, {}, progress);
  if (unit.count == 1) teach_one(*file_, *entries[0], unit.first, taught, progress);
  if (unit.count > 1) teach_examples(*file_, entries, unit.first, taught, progress);
}

Outcome Teacher::teach(const Plan& plan, const ProgressCallback& progress, const FindFit& find) {
  forget(plan.erased);
  const std::uint64_t start = first_key();
  if (!checkpoints_.contains(start)) checkpoints_.emplace(start, Taught{file_->without(erased_rows_)});
  Outcome outcome{checkpoints_.at(start)};
  std::map<std::uint64_t, Taught> kept{{start, outcome.taught}};

  const std::vector<Unit> units = units_of(plan, outcome);
  const std::uint64_t fit_key = fast_hash(outcome.fingerprint);
  if (outcome.refit && find && !checkpoints_.contains(fit_key)) {
    if (std::optional<Taught> found = find(outcome.fingerprint))
      checkpoints_.emplace(fit_key, *std::move(found));
  }
  std::size_t done = 0;
  for (std::size_t i = 0; i < units.size(); ++i) {
    const auto found = checkpoints_.find(units[i].key);
    if (found == checkpoints_.end()) continue;
    if (units[i].is_kept) kept.insert(*found);
    done = i + 1;
  }
  if (done > 0) outcome.taught = checkpoints_.at(units[done - 1].key);
  for (const Unit& unit : std::span(units).subspan(done)) {
    if (progress) progress({"applying changes", unit.first, plan.lessons.size()});
    carry_out(unit, plan, outcome.taught, progress);
    if (unit.is_kept) kept.emplace(unit.key, outcome.taught);
  }
  checkpoints_ = std::move(kept);
  if (outcome.refit) outcome.fit = checkpoints_.at(fit_key);
  return outcome;
}

}  // namespace turnout::live
