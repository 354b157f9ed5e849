#include "serving/store/decision_recorder.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "serving/store/shared_store.h"
#include "serving/store/truncation.h"

namespace turnout::serving {
namespace {

constexpr float kMinSureConfidence = 0.8F;

// Of what is waiting and what is being written together.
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

bool is_doubtful(Verdict verdict, float confidence) {
  return verdict != Verdict::kRouted || confidence < kMinSureConfidence;
}

struct DecisionRecorder::Writer {
  Writer(Store& to, const Retention& kept) : store(to), retention(kept) {}

  bool must_write_now() const {
    return stopping || awaited > finished || waiting.size() >= kRowsInCommit || bytes >= kMaxBytes / 4;
  }

  void run() {
    const std::chrono::milliseconds batch_delay = store.is_shared() ? kSharedBatchDelay : kBatchDelay;
    std::vector<LoggedDecision> batch;
    bool is_behind = trim(1);
    for (std::unique_lock lock(mutex); !stopping || !waiting.empty();) {
      if (!is_behind) has_work.wait_for(lock, kIdleExpiry, [this] { return stopping || !waiting.empty(); });
      has_work.wait_for(lock, is_behind ? kPause : batch_delay, [this] { return must_write_now(); });
      batch.swap(waiting);
      const std::size_t rows = batch.size();
      const std::size_t batch_bytes = bytes;
      lock.unlock();
      for (std::size_t first = 0; first < rows; first += kRowsInCommit) {
        const auto some = std::span(batch).subspan(first, std::min(kRowsInCommit, rows - first));
        while (!write(some) && wait_for_store(some.size())) continue;
      }
      batch.clear();
      is_behind = trim(1 + batch_bytes / kBytesForATrim);
      lock.lock();
      bytes -= batch_bytes;
      finished += rows;
      has_finished.notify_all();
    }
  }

  // False if it is worth trying again.
  bool write(std::span<const LoggedDecision> decisions) {
    try {
      store.log(decisions);
    } catch (const StoreUnreachable&) {
      return false;
    } catch (const std::exception&) {
      dropped += decisions.size();
    }
    return true;
  }

  // False if the rows are given up.
  bool wait_for_store(std::size_t rows) {
    std::unique_lock lock(mutex);
    if (stopping) {
      dropped += rows;
      return false;
    }
    ++failures;
    has_finished.notify_all();
    has_work.wait_for(lock, kBatchDelay, [this] { return stopping; });
    return true;
  }

  // Returns whether there is more to forget. After a failure, that is left for the next time.
  bool trim(std::size_t steps) const {
    const std::int64_t before = record_time() - std::chrono::milliseconds(retention.age).count();
    try {
      while (steps > 0 && store.trim_decisions(before, retention.rows, retention.bytes)) --steps;
      return steps == 0;
    } catch (const std::exception&) {
      return false;
    }
  }

  Store& store;
  const Retention retention;
  std::atomic<std::uint64_t> dropped{0};

  std::mutex mutex;
  std::condition_variable has_work;
  std::condition_variable has_finished;
  std::vector<LoggedDecision> waiting;
  std::size_t bytes = 0;
  // Counts of rows since the start.
  std::uint64_t accepted = 0;
  std::uint64_t awaited = 0;
  std::uint64_t finished = 0;
  std::uint64_t failures = 0;  // to reach the store
  bool stopping = false;

  std::thread thread{[this] { run(); }};
};

DecisionRecorder::DecisionRecorder(Store& store, const Retention& retention)
    : writer_(std::make_unique<Writer>(store, retention)) {}

DecisionRecorder::~DecisionRecorder() {
  {
    const std::scoped_lock lock(writer_->mutex);
    writer_->stopping = true;
  }
  writer_->has_work.notify_one();
  writer_->thread.join();
}

void DecisionRecorder::add(LoggedDecision decision) noexcept {
  Writer& writer = *writer_;
  if (!writer.retention.logs) return;
  const KeptTexts texts = writer.retention.texts;
  if (texts == KeptTexts::kNone ||
      (texts == KeptTexts::kDoubtful && !is_doubtful(decision.verdict, decision.confidence)))
    decision.request.reset();
  try {
    truncate_decision(decision);
    const std::size_t bytes = bytes_of(decision);
    const std::scoped_lock lock(writer.mutex);
    if (writer.accepted - writer.finished >= kMaxRows || writer.bytes + bytes > kMaxBytes) {
      ++writer.dropped;
      return;
    }
    writer.waiting.push_back(std::move(decision));
    writer.bytes += bytes;
    ++writer.accepted;
    if (writer.waiting.size() == 1 || writer.must_write_now()) writer.has_work.notify_one();
  } catch (const std::exception&) {
    ++writer.dropped;
  }
}

void DecisionRecorder::flush() {
  Writer& writer = *writer_;
  if (!writer.store.is_reachable()) return;
  std::unique_lock lock(writer.mutex);
  const std::uint64_t awaited = writer.awaited = writer.accepted;
  writer.has_work.notify_one();
  const std::uint64_t failures = writer.failures;
  writer.has_finished.wait(lock, [&] { return writer.finished >= awaited || writer.failures > failures; });
}

std::uint64_t DecisionRecorder::dropped() const {
  return writer_->dropped;
}

}  // namespace turnout::serving
