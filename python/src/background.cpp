#include "background.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>

#include "base/fail.h"

namespace turnout::python {
namespace {

// From the work to whoever waits for it.
class Reports {
 public:
  void add(const Progress& progress) {
    if (is_abandoned_) fail("the work was abandoned");
    const std::scoped_lock lock(mutex_);
    waiting_.emplace_back(std::string(progress.task), progress);
  }

  void pass_to(const ProgressCallback& callback) {
    std::unique_lock lock(mutex_);
    const auto taken = std::exchange(waiting_, {});
    lock.unlock();
    for (const auto& [task, progress] : taken) callback({task, progress.done, progress.total, progress.unit});
  }

  void abandon() { is_abandoned_ = true; }

 private:
  std::atomic<bool> is_abandoned_{false};
  std::mutex mutex_;
  std::vector<std::pair<std::string, Progress>> waiting_;
};

// exit() waits for these, or it would free the library's statics under them. A program that dies of the
// KeyboardInterrupt does not get that far.
struct AbandonedWork {
  std::vector<std::pair<pid_t, std::future<void>>> ends;

  ~AbandonedWork() {
    for (const auto& [process, end] : ends) {
      if (process == getpid()) end.wait();
    }
  }
};

}  // namespace

void run_in_background(std::function<void(const ProgressCallback&)> work, nb::handle report) {
  constexpr std::chrono::milliseconds kTimeout{50};
  const ProgressCallback callback = interruptible(report);
  const auto reports = std::make_shared<Reports>();
  std::packaged_task<void()> task([reports, work = std::move(work)]() mutable {
    // The future keeps this function, so the work's data is moved out of it.
    std::exchange(work, nullptr)([reports](const Progress& progress) { reports->add(progress); });
  });
  std::future<void> end = task.get_future();
  std::thread(std::move(task)).detach();
  try {
    for (bool has_ended = false; !has_ended;) {
      has_ended = without_gil([&] { return end.wait_for(kTimeout) == std::future_status::ready; });
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      reports->pass_to(callback);
    }
  } catch (const nb::python_error&) {
    static AbandonedWork abandoned;
    reports->abandon();
    abandoned.ends.emplace_back(getpid(), std::move(end));
    throw;
  }
  end.get();
}

}  // namespace turnout::python
