#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "serving/store/store.h"

namespace turnout::serving {

enum class KeptTexts { kNone, kDoubtful, kAll };

struct Retention {
  bool logs = true;
  KeptTexts texts = KeptTexts::kDoubtful;
  std::chrono::hours age{7 * 24};
  std::size_t rows = 1'000'000;
  std::uint64_t bytes = std::uint64_t{1} << 30;
  double sample = 0;  // the share of all requests that is drawn, and keeps its text whatever its verdict
};

// Draws lots for the uniform sample. It is told nothing of the request, so that nothing can bias it.
bool is_drawn(const Retention& retention);

// Whether the router's own routes left a request unrouted, or routed it with little certainty. No choice
// of a router of outcomes is doubtful, since nobody could say from its text which model is right.
bool is_doubtful(const LoggedDecision& decision);

// Writes decisions on a thread of its own. What it cannot keep up with, or cannot write, it drops and counts.
// Those that meet a database that is down wait for it.
class DecisionRecorder {
 public:
  DecisionRecorder(Store& store, const Retention& retention) : store_(store), retention_(retention) {}
  ~DecisionRecorder();  // writes what is waiting

  // Never waits for the store, and never throws. Drops the text where it is not to be kept, and truncates a
  // long one.
  void add(LoggedDecision decision) noexcept;
  // The same for what became of a decision that was added earlier.
  void add(LateAnswer answer) noexcept;
  // Returns once all that was added before is written or dropped, or the database is found to be down.
  // Call it before reading or erasing.
  void flush();
  std::uint64_t dropped() const { return dropped_; }

 private:
  template <typename Row>
  void enqueue(std::vector<Row>& queue, Row row, std::size_t bytes);
  std::size_t waiting() const { return decisions_.size() + answers_.size(); }  // these two need the mutex
  bool must_write_now() const;
  void run();
  template <typename Row>
  void write_all(std::vector<Row>& rows, void (Store::*put)(std::span<const Row>));
  bool write(const std::function<void()>& put);
  bool trim(std::size_t steps);

  Store& store_;
  const Retention retention_;
  std::atomic<std::uint64_t> dropped_{0};
  std::mutex mutex_;  // guards what follows
  std::condition_variable has_work_;
  std::condition_variable has_finished_;
  std::vector<LoggedDecision> decisions_;
  std::vector<LateAnswer> answers_;
  std::size_t bytes_ = 0;
  std::uint64_t accepted_ = 0;  // these three count rows since the start
  std::uint64_t awaited_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t failures_ = 0;  // to reach the store
  bool is_stopping_ = false;
  std::jthread thread_{[this] { run(); }};
};

}  // namespace turnout::serving
