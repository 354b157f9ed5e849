#include "serving/http/fair_queue.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/fail.h"

namespace turnout::serving::http {
namespace {

// Since Linux 6.12 a thread that wakes takes the core from one that has asked for a longer time slice. Shares
// stay equal, so unlike a lower priority this starves nothing on a busy machine. Older kernels ignore it.
void ask_for_long_time_slices() {
  // The kernel's sched_attr, which glibc declares only from 2.41.
  struct Attributes {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime = std::chrono::nanoseconds(std::chrono::milliseconds(20)).count();
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

class FunctionTask final : public Task {
 public:
  FunctionTask(std::function<bool()> slice, std::stop_token stop, Size size)
      : slice_(std::move(slice)), stop_(std::move(stop)), size_(size) {}

  bool run_slice() override { return slice_(); }
  bool is_abandoned() const override { return stop_.stop_requested(); }
  Size size() const override { return size_; }

 private:
  std::function<bool()> slice_;
  std::stop_token stop_;
  Size size_;
};

}  // namespace

std::unique_ptr<Task> task_of(std::function<bool()> slice, std::stop_token stop, Task::Size size) {
  return std::make_unique<FunctionTask>(std::move(slice), std::move(stop), size);
}

FairQueue::FairQueue(const Options& options, Log log) : options_(options), log_(std::move(log)) {
  threads_.reserve(options.threads_per_caller + 1);
  try {
    for (int i = 0; i <= options.threads_per_caller; ++i) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start the server's threads: {}; ask for fewer workers", error.what());
  }
}

bool FairQueue::push(const std::string& caller, std::unique_ptr<Task> task, bool bypasses_limits) {
  const Task::Size size = task->size();
  std::unique_lock lock(mutex_);
  if (stopping_) return false;
  auto place = places_.find(caller);
  if (place == places_.end()) {
    queues_.push_back({caller});
    place = places_.emplace(queues_.back().caller, std::prev(queues_.end())).first;
  }
  Queue& queue = *place->second;
  const bool fits = queue.size.texts + size.texts <= options_.limits.texts &&
                    queue.size.bytes + size.bytes <= options_.limits.bytes;
  if (!fits && !bypasses_limits && !queue.tasks.empty()) return false;
  add(queue, std::move(task));
  const bool may_start = queue.running < options_.threads_per_caller;
  lock.unlock();
  if (may_start) wake_.notify_one();
  return true;
}

std::size_t FairQueue::waiting_texts() const {
  const std::scoped_lock lock(mutex_);
  std::size_t texts = 0;
  for (const Queue& queue : queues_) texts += queue.size.texts;
  return texts;
}

std::uint64_t FairQueue::abandoned() const {
  const std::scoped_lock lock(mutex_);
  return abandoned_;
}

void FairQueue::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void FairQueue::work() {
  if (options_.is_background) ask_for_long_time_slices();
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return stopping_ || next_in_turn() != queues_.end(); });
    if (stopping_) return;
    const auto queue = next_in_turn();
    std::unique_ptr<Task> task = take(*queue);
    ++queue->running;
    queues_.splice(queues_.end(), queues_, queue);
    const bool is_abandoned = task->is_abandoned();
    abandoned_ += is_abandoned ? 1 : 0;
    if (next_in_turn() != queues_.end()) wake_.notify_one();

    lock.unlock();
    if (is_abandoned || !run_slice(*task)) task.reset();
    lock.lock();

    --queue->running;
    if (task) add(*queue, std::move(task));
    queues_.splice(queues_.end(), queues_, queue);  // behind the callers that have come meanwhile
    if (queue->running > 0 || !queue->tasks.empty()) continue;
    places_.erase(queue->caller);
    queues_.erase(queue);
  }
}

// A linear search is enough: it skips no more callers than there are threads.
FairQueue::Place FairQueue::next_in_turn() {
  return std::ranges::find_if(queues_, [&](const Queue& queue) {
    return !queue.tasks.empty() && queue.running < options_.threads_per_caller;
  });
}

std::unique_ptr<Task> FairQueue::take(Queue& queue) {
  constexpr int kMaxPassedOver = 64;  // so that a turn costs no more in a long queue
  const auto deduct = [&](Task::Size size) {
    queue.size.texts -= size.texts;
    queue.size.bytes -= size.bytes;
  };
  std::unique_ptr<Task> task = std::move(queue.tasks.front());
  queue.tasks.pop_front();
  deduct(task->size());
  int passed_over = 0;
  for (auto other = queue.tasks.begin(); other != queue.tasks.end() && passed_over < kMaxPassedOver;) {
    if (const Task::Size size = (*other)->size(); task->absorb(**other)) {
      deduct(size);
      other = queue.tasks.erase(other);
    } else {
      ++passed_over;
      ++other;
    }
  }
  return task;
}

void FairQueue::add(Queue& queue, std::unique_ptr<Task> task) {
  queue.size.texts += task->size().texts;
  queue.size.bytes += task->size().bytes;
  queue.tasks.push_back(std::move(task));
}

// One failure must not end a thread, and with it the process.
bool FairQueue::run_slice(Task& task) const {
  try {
    return task.run_slice();
  } catch (const std::exception& error) {
    log_(fmt::format("a request failed: {}", error.what()));
    return false;
  }
}

BlockingPool::BlockingPool(Log log, std::size_t max_waiting)
    : queue_({.threads_per_caller = kThreads, .limits = {.texts = max_waiting}, .is_background = true},
             std::move(log)) {}

bool BlockingPool::push(std::function<void()> work, const std::string& caller) {
  auto once = [work = std::move(work)] {
    work();
    return false;
  };
  return queue_.push(caller, task_of(std::move(once), {}, {.texts = 1}));
}

}  // namespace turnout::serving::http
