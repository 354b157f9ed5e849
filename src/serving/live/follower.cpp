#include "serving/live/follower.h"

#include <fmt/core.h>

namespace turnout::serving::live {
namespace {

constexpr std::chrono::milliseconds kPollInterval{500};  // since a notification may be lost
constexpr std::chrono::seconds kPauseAfterFailure{5};

}  // namespace

Follower::Follower(const Context& context, LogTail& tail, Synchronized<Applier>& applier)
    : context_(context), tail_(tail), applier_(applier) {
  if (context_.shared != nullptr) context_.shared->subscribe(context_.options.name, store_changed_);
}

void Follower::start() {
  if (context_.shared == nullptr) return;
  reading_thread_ = std::jthread([this] { read_in_background(); });
  applying_thread_ = std::jthread([this] { apply_in_background(); });
}

void Follower::catch_up() {
  if (context_.shared == nullptr) return;
  retry_on_conflict([this] {
    if (tail_.poll()) applier_.with_lock([](Applier& applier) { applier.apply_known(); });
  });
}

std::optional<std::string> Follower::try_to_catch_up() {
  try {
    catch_up();
    return std::nullopt;
  } catch (const Unloadable& error) {
    return error.what();
  }
}

void Follower::read_in_background() {
  do {
    try {
      tail_.poll();
      tail_.clear_fault(LogTail::Fault::kReading);
      tail_.commit_held_switches();
    } catch (const StoreUnreachable&) {
      continue;  // the store logs an outage itself
    } catch (const StoreFull&) {
      continue;
    } catch (const std::exception& error) {
      tail_.report_fault(LogTail::Fault::kReading, fmt::format("cannot read its changes: {}", error.what()));
    }
  } while (store_changed_->wait(context_.stop, kPollInterval));
}

void Follower::apply_in_background() {
  bool has_failed = false;
  // A fault is reported under the lock, so that it cannot outlast a reload that has mended it.
  const auto apply = [&](Applier& applier) {
    try {
      applier.apply_known();
      applier.restore_file();
      has_failed = false;
      tail_.clear_fault(LogTail::Fault::kApplying);
    } catch (const WriteConflict&) {
      store_changed_->notify();
    } catch (const StoreUnreachable&) {
      return;
    } catch (const std::exception& error) {
      has_failed = true;
      if (!context_.stop.stop_requested()) tail_.report_fault(LogTail::Fault::kApplying, error.what());
    }
  };
  do {
    applier_.with_lock(apply);
  } while (tail_.fell_behind.wait(context_.stop, has_failed ? kPauseAfterFailure : kPollInterval));
}

}  // namespace turnout::serving::live
