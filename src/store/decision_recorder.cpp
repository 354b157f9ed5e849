#include "store/decision_recorder.h"

#include <fmt/core.h>
#include <sys/random.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/file.h"

namespace turnout {
namespace {

constexpr float kSure = 0.8F;

// Of what is waiting and what is being written together.
constexpr std::size_t kMostRows = 20'000;
constexpr std::size_t kMostBytes = std::size_t{32} << 20;
// A commit costs as much as a hundred rows, so rows gather for a while, or until they fill a commit.
constexpr std::chrono::milliseconds kGathering{250};
constexpr std::size_t kRowsInCommit = 1000;
constexpr std::chrono::minutes kIdleExpiry{1};
// Trimming keeps up with what is written. A backlog, as after a long stop, goes in steps between which others
// get their turn at the store.
constexpr std::size_t kBytesForATrim = std::size_t{128} << 10;
constexpr std::chrono::milliseconds kPause{5};

std::size_t bytes_of(const LoggedDecision& decision) {
  std::size_t bytes = sizeof decision + decision.request_id.size();
  for (const Candidate& candidate : decision.candidates) bytes += sizeof candidate + candidate.route.size();
  if (const std::optional<Relayed>& relayed = decision.gateway)
    bytes += relayed->upstream.size() + relayed->model.size() + relayed->reason.size();
  if (!decision.request) return bytes;
  for (const Message& message : decision.request->messages)
    bytes += sizeof message + message.role.size() + message.content.size();
  return bytes + (decision.request->current_route ? decision.request->current_route->size() : 0);
}

std::uint64_t secret_bits() {
  thread_local std::array<std::uint64_t, 32> drawn{};
  thread_local std::size_t left = 0;
  if (left == 0) {
    if (getentropy(drawn.data(), sizeof drawn) != 0)
      fail("the system gives no random bytes ({}); allow the call getrandom", system_error_text());
    left = drawn.size();
  }
  return drawn[--left];
}

}  // namespace

bool is_doubtful(Verdict verdict, float confidence) {
  return verdict != Verdict::kRouted || confidence < kSure;
}

struct DecisionRecorder::Writer {
  Writer(Store& to, const Retention& kept) : store(to), retention(kept) {}

  bool is_pressed() const {
    return stopping || awaited > finished || waiting.size() >= kRowsInCommit || bytes >= kMostBytes / 4;
  }

  void run() {
    std::vector<LoggedDecision> batch;
    bool is_behind = trim(1);
    for (std::unique_lock lock(mutex); !stopping || !waiting.empty();) {
      if (!is_behind) has_work.wait_for(lock, kIdleExpiry, [this] { return stopping || !waiting.empty(); });
      has_work.wait_for(lock, is_behind ? kPause : kGathering, [this] { return is_pressed(); });
      batch.swap(waiting);
      const std::size_t rows = batch.size();
      const std::size_t batch_bytes = bytes;
      lock.unlock();
      for (std::size_t first = 0; first < rows; first += kRowsInCommit)
        write(std::span(batch).subspan(first, std::min(kRowsInCommit, rows - first)));
      batch.clear();
      is_behind = trim(1 + batch_bytes / kBytesForATrim);
      lock.lock();
      bytes -= batch_bytes;
      finished += rows;
      has_finished.notify_all();
    }
  }

  void write(std::span<const LoggedDecision> decisions) {
    try {
      store.log(decisions);
    } catch (const std::exception&) {
      dropped += decisions.size();
    }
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

// The time comes first, so that the index of ids grows at its end. Whoever has an id can give feedback on its
// text, so the rest cannot be guessed.
std::string DecisionRecorder::new_id() {
  return fmt::format("{:012x}{:016x}", record_time(), secret_bits());
}

void DecisionRecorder::add(LoggedDecision decision) noexcept {
  Writer& writer = *writer_;
  if (!writer.retention.logs) return;
  const KeptTexts texts = writer.retention.texts;
  if (texts == KeptTexts::kNone ||
      (texts == KeptTexts::kDoubtful && !is_doubtful(decision.verdict, decision.confidence)))
    decision.request.reset();
  const std::size_t bytes = bytes_of(decision);
  try {
    const std::scoped_lock lock(writer.mutex);
    if (writer.accepted - writer.finished >= kMostRows || writer.bytes + bytes > kMostBytes) {
      ++writer.dropped;
      return;
    }
    writer.waiting.push_back(std::move(decision));
    writer.bytes += bytes;
    ++writer.accepted;
    if (writer.waiting.size() == 1 || writer.is_pressed()) writer.has_work.notify_one();
  } catch (const std::exception&) {
    ++writer.dropped;
  }
}

void DecisionRecorder::flush() {
  Writer& writer = *writer_;
  std::unique_lock lock(writer.mutex);
  const std::uint64_t awaited = writer.awaited = writer.accepted;
  writer.has_work.notify_one();
  writer.has_finished.wait(lock, [&] { return writer.finished >= awaited; });
}

std::uint64_t DecisionRecorder::dropped() const {
  return writer_->dropped;
}

}  // namespace turnout
