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
  if (!decision.candidates.empty() && decision.candidates[0].quality) return false;
  return !decision.own_routes && (decision.verdict != Verdict::kRouted ||
                                  decision.certainty.value_or(decision.confidence) < kMinSureCertainty);
}

DecisionRecorder::~DecisionRecorder() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  has_work_.notify_one();
}

template <typename Row>
void DecisionRecorder::enqueue(std::vector<Row>& queue, Row row, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (accepted_ - finished_ >= kMaxRows || bytes_ + bytes > kMaxBytes) {
    ++dropped_;
    return;
  }
  queue.push_back(std::move(row));
  bytes_ += bytes;
  ++accepted_;
  if (waiting() == 1 || must_write_now()) has_work_.notify_one();
}

void DecisionRecorder::add(LoggedDecision decision) noexcept {
  if (!retention_.logs) return;
  if (retention_.texts == KeptTexts::kNone ||
      (retention_.texts == KeptTexts::kDoubtful && !is_doubtful(decision) && !decision.sampled_fit))
    decision.request.reset();
  try {
    truncate_decision(decision);
    const std::size_t bytes = bytes_of(decision);
    enqueue(decisions_, std::move(decision), bytes);
  } catch (const std::exception&) {
    ++dropped_;
  }
}

void DecisionRecorder::add(LateAnswer answer) noexcept {
  if (!retention_.logs) return;
  try {
    const std::size_t bytes = sizeof answer + answer.decision.size() + answer.answer.model.size();
    enqueue(answers_, std::move(answer), bytes);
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
  return is_stopping_ || awaited_ > finished_ || waiting() >= kRowsInCommit || bytes_ >= kMaxBytes / 4;
}

template <typename Row>
void DecisionRecorder::write_all(std::vector<Row>& rows, void (Store::*put)(std::span<const Row>)) {
  for (std::size_t first = 0; first < rows.size(); first += kRowsInCommit) {
    const auto some = std::span(rows).subspan(first, std::min(kRowsInCommit, rows.size() - first));
    if (!write([&] { (store_.*put)(some); })) dropped_ += some.size();
  }
  rows.clear();
}

void DecisionRecorder::run() {
  const std::chrono::milliseconds batch_delay = store_.is_shared() ? kSharedBatchDelay : kBatchDelay;
  std::vector<LoggedDecision> decisions;
  std::vector<LateAnswer> answers;
  bool is_behind = trim(1);
  for (std::unique_lock lock(mutex_); !is_stopping_ || waiting() > 0;) {
    if (!is_behind) has_work_.wait_for(lock, kIdleExpiry, [this] { return is_stopping_ || waiting() > 0; });
    has_work_.wait_for(lock, is_behind ? kPause : batch_delay, [this] { return must_write_now(); });
    const std::size_t rows = waiting();
    decisions.swap(decisions_);
    answers.swap(answers_);
    const std::size_t batch_bytes = bytes_;
    lock.unlock();
    write_all(decisions, &Store::log);
    write_all(answers, &Store::log_answers);
    is_behind = trim(1 + batch_bytes / kBytesForATrim);
    lock.lock();
    bytes_ -= batch_bytes;
    finished_ += rows;
    has_finished_.notify_all();
  }
}

// It tries again while the database is down, until the recorder stops. Returns whether it succeeded.
bool DecisionRecorder::write(const std::function<void()>& put) {
  for (;;) {
    try {
      put();
      return true;
    } catch (const StoreUnreachable&) {
      std::unique_lock lock(mutex_);
      if (is_stopping_) return false;
      ++failures_;
      has_finished_.notify_all();
      has_work_.wait_for(lock, kBatchDelay, [this] { return is_stopping_; });
    } catch (const std::exception&) {
      return false;
    }
  }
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
