#include "serving/store/spend_recorder.h"

#include <utility>

#include "serving/store/notifier.h"

namespace turnout::serving {

void SpendRecorder::add(const SpendGroup& group, const SpendTotals& totals) {
  const std::scoped_lock lock(mutex_);
  // An earlier day's tally may be gone, and starting it again would overwrite it, so the day never goes back.
  today_ = std::max(today_, day_of(totals.last_time));
  tallies_[{today_, group}].totals.add(totals);
}

void SpendRecorder::flush() noexcept {
  try {
    write();
  } catch (const std::exception&) {
    return;  // the store logs its own faults
  }
}

void SpendRecorder::write() {
  constexpr std::int64_t kKeptDays = 400;  // a year, and the same month of the year before
  const std::scoped_lock writing(writing_);
  std::unique_lock lock(mutex_);
  const std::int64_t today = today_;
  std::vector<SpendRow> rows;
  for (const auto& [key, tally] : tallies_) {
    if (tally.totals.requests > tally.written) rows.push_back({key.first, writer_, key.second, tally.totals});
  }
  lock.unlock();
  if (rows.empty()) return;
  store_.put_spend(rows);
  lock.lock();
  for (const SpendRow& row : rows) tallies_.at({row.day, row.group}).written = row.totals.requests;
  std::erase_if(tallies_, [&](const auto& pair) { return pair.first.first < today; });
  lock.unlock();
  if (std::exchange(expired_on_, today) != today) store_.forget_spend(today - kKeptDays * kDayMilliseconds);
}

void SpendRecorder::keep_writing(const std::stop_token& stop) {
  while (sleep_unless_stopped(stop, std::chrono::seconds(1))) flush();
}

}  // namespace turnout::serving
