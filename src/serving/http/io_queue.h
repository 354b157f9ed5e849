// How other threads reach the I/O thread.
#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace turnout::serving::http {

// Posts work to the I/O thread, and drops it once that has ended.
class IoQueue {
 public:
  explicit IoQueue(boost::asio::io_context& context) : context_(&context) {}

  void post(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    if (context_ != nullptr) boost::asio::post(*context_, std::move(work));
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    context_ = nullptr;
  }

 private:
  std::mutex mutex_;
  boost::asio::io_context* context_;
};

// Calls a receiver once, from any thread: with the first value sent, or with none if it is destroyed first.
template <typename Receiver, typename Value>
class OneShot {
 public:
  using Receive = void (Receiver::*)(std::optional<Value>);

  OneShot(std::shared_ptr<IoQueue> io_queue, std::weak_ptr<Receiver> receiver, Receive receive)
      : io_queue_(std::move(io_queue)), receiver_(std::move(receiver)), receive_(receive) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): it throws only without memory for a few bytes
  ~OneShot() { send(std::nullopt); }

  void send(std::optional<Value> value) {
    if (sent_.exchange(true)) return;
    io_queue_->post([weak = receiver_, receive = receive_, value = std::move(value)]() mutable {
      if (const auto receiver = weak.lock()) (*receiver.*receive)(std::move(value));
    });
  }

 private:
  std::shared_ptr<IoQueue> io_queue_;
  std::weak_ptr<Receiver> receiver_;
  Receive receive_;
  std::atomic<bool> sent_{false};
};

}  // namespace turnout::serving::http
