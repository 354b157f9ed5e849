#include "serving/store/decision_recorder.h"

#include <random>
#include <utility>

#include "serving/store/shared_store.h"
#include "serving/store/truncation.h"

namespace turnout::serving {
namespace {

constexpr float kMinSureCertainty = 0.8F;

// These limit what is waiting and what is being written together.
constexpr std::size_t kMaxRows = 20'000;
constexpr std::size_t kMaxBytes = std::size_t{32} << 20;
// A commit costs as much as a hundred rows, so rows gather for a while, or until they fill a commit.
constexpr std::chrono::milliseconds kBatchDelay{250};
constexpr std::chrono::milliseconds kSharedBatchDelay{100};  // feedback on another replica waits for them
constexpr std::size_t kRowsInCommit = 1000;
constexpr std::chrono::minutes kIdleExpiry{1};
// Trimming keeps up with what is written. A backlog, as after a long stop, goes in steps between which others
// get their turn at the store.
constexpr std::size_t kBytesForATrim = std::size_t{128} << 10;
constexpr std::chrono::milliseconds kPause{5};

std::size_t bytes_of(const LoggedDecision& decision) {
  std::size_t bytes = sizeof decision + decision.request_id.size();
  for (const Candidate& candidate : decision.candidates) bytes += sizeof candidate + candidate.route.size();
  if (const std::optional<Relayed>& relayed = decision.gateway) {
    bytes += relayed->upstream.size() + relayed->model.size() + relayed->reason.size();
    for (const RestrictionMatch& match : relayed->matches)
      bytes += sizeof match + match.restriction.size() + match.detail.size() + match.part.size();
  }
  if (!decision.request) return bytes;
  for (const Message& message : decision.request->messages)
    bytes += sizeof message + message.role.size() + message.content.size();
  return bytes + (decision.request->current_route ? decision.request->current_route->size() : 0);
}

}  // namespace

bool is_drawn(const Retention& retention) {
  if (retention.sample <= 0) return false;
  thread_local std::mt19937_64 lots(std::random_device{}());
  return std::bernoulli_distribution(retention.sample)(lots);
}

bool is_doubtful(const LoggedDecision& decision) {
  return !decision.own_routes && (decision.verdict != Verdict::kRouted ||
                                  decision.certainty.value_or(decision.confidence) < kMinSureCertainty);
}

DecisionRecorder::~DecisionRecorder() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  has_work_.notify_one();
}

void DecisionRecorder::add(LoggedDecision decision) noexcept {
  if (!retention_.logs) return;
  if (retention_.texts == KeptTexts::kNone ||
      (retention_.texts == KeptTexts::kDoubtful && !is_doubtful(decision) && !decision.sampled_fit))
    decision.request.reset();
  try {
    truncate_decision(decision);
    const std::size_t bytes = bytes_of(decision);
    const std::scoped_lock lock(mutex_);
    if (accepted_ - finished_ >= kMaxRows || bytes_ + bytes > kMaxBytes) {
      ++dropped_;
      return;
    }
    waiting_.push_back(std::move(decision));
    bytes_ += bytes;
    ++accepted_;
    if (waiting_.size() == 1 || must_write_now()) has_work_.notify_one();
  } catch (const std::exception&) {
    ++dropped_;
  }
}

void DecisionRecorder::flush() {
  if (!store_.is_reachable()) return;
  std::unique_lock lock(mutex_);
  const std::uint64_t awaited = awaited_ = accepted_;
  has_work_.notify_one();
  const std::uint64_t failures = failures_;
  has_finished_.wait(lock, [&] { return finished_ >= awaited || failures_ > failures; });
}

bool DecisionRecorder::must_write_now() const {
  return is_stopping_ || awaited_ > finished_ || waiting_.size() >= kRowsInCommit || bytes_ >= kMaxBytes / 4;
}

void DecisionRecorder::run() {
  const std::chrono::milliseconds batch_delay = store_.is_shared() ? kSharedBatchDelay : kBatchDelay;
  std::vector<LoggedDecision> batch;
  bool is_behind = trim(1);
  for (std::unique_lock lock(mutex_); !is_stopping_ || !waiting_.empty();) {
    if (!is_behind)
      has_work_.wait_for(lock, kIdleExpiry, [this] { return is_stopping_ || !waiting_.empty(); });
    has_work_.wait_for(lock, is_behind ? kPause : batch_delay, [this] { return must_write_now(); });
    batch.swap(waiting_);
    const std::size_t rows = batch.size();
    const std::size_t batch_bytes = bytes_;
    lock.unlock();
    for (std::size_t first = 0; first < rows; first += kRowsInCommit)
      write(std::span(batch).subspan(first, std::min(kRowsInCommit, rows - first)));
    batch.clear();
    is_behind = trim(1 + batch_bytes / kBytesForATrim);
    lock.lock();
    bytes_ -= batch_bytes;
    finished_ += rows;
    has_finished_.notify_all();
  }
}

// It tries again while the database is down, until the recorder stops. Any other failure drops the rows.
void DecisionRecorder::write(std::span<const LoggedDecision> decisions) {
  for (;;) {
    try {
      return store_.log(decisions);
    } catch (const StoreUnreachable&) {
      std::unique_lock lock(mutex_);
      if (is_stopping_) break;
      ++failures_;
      has_finished_.notify_all();
      has_work_.wait_for(lock, kBatchDelay, [this] { return is_stopping_; });
    } catch (const std::exception&) {
      break;
    }
  }
  dropped_ += decisions.size();
}

// Returns whether there is more to delete. After a failure, that is left for the next time.
bool DecisionRecorder::trim(std::size_t steps) {
  const std::int64_t before = record_time() - std::chrono::milliseconds(retention_.age).count();
  try {
    while (steps > 0 && store_.trim_decisions(before, retention_.rows, retention_.bytes)) --steps;
    return steps == 0;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace turnout::serving
