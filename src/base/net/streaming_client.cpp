// libcurl's multi interface on epoll, so that an event costs the same however many streams are open.
#include "base/net/streaming_client.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>
#include <unordered_map>

#include "base/fail.h"
#include "base/file.h"
#include "base/net/transfer.h"

namespace turnout::inline base {

class StreamingClient::Loop {
 public:
  enum class Command { kStart, kResume, kCancel };

  Loop() {
    epoll_event event{.events = EPOLLIN, .data = {.fd = notifier_.get()}};
    if (!multi_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, notifier_.get(), &event) != 0)
      fail("cannot start the HTTP client: {}", system_error_text());
    libcurl().multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, &watch_socket);
    libcurl().multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
    libcurl().multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, &set_timer);
    libcurl().multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
    // By default the pool would shrink with the load, and the next burst would pay for its handshakes.
    libcurl().multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, kMaxConnectionsKept);
    thread_ = std::thread([this] { run(); });
  }

  void post(Command command, const std::shared_ptr<Transfer>& transfer) {
    std::unique_lock lock(mutex_);
    if (is_stopping_) {
      lock.unlock();
      return transfer->inbox.abandon();
    }
    const bool is_first = commands_.empty();
    commands_.emplace_back(command, transfer);
    lock.unlock();
    if (is_first) eventfd_write(notifier_.get(), 1);
  }

  void stop() {
    {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(is_stopping_, true)) return;
    }
    eventfd_write(notifier_.get(), 1);
    thread_.join();
    for (const auto& [command, transfer] : std::exchange(commands_, {})) transfer->inbox.abandon();
    for (const auto& [handle, transfer] : running_) transfer->inbox.abandon();
    while (!running_.empty()) finish(running_.begin()->first, cancelled());
  }

 private:
  using Clock = Transfer::Clock;

  static constexpr long kMaxConnectionsKept = 4096;
  static constexpr std::chrono::milliseconds kTick{100};

  static StreamFailure cancelled() { return {StreamFailure::Cause::kCancelled, "it was broken off"}; }

  static int watch_socket(CURL* /*handle*/, curl_socket_t socket, int what, void* self, void* /*own*/) {
    const int epoll = static_cast<Loop*>(self)->epoll_.get();
    epoll_event event{
        .events = ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
        .data = {.fd = socket}};
    if (what == CURL_POLL_REMOVE || what == CURL_POLL_NONE) {
      epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
    } else if (epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) != 0) {
      epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
  }

  static int set_timer(CURLM* /*multi*/, long milliseconds, void* self) {
    static_cast<Loop*>(self)->timer_ =
        milliseconds < 0 ? Clock::time_point::max() : Clock::now() + std::chrono::milliseconds(milliseconds);
    return 0;
  }

  void run() {
    // OpenSSL's writes to a closed socket raise SIGPIPE.
    sigset_t pipe;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, nullptr);

    std::array<epoll_event, 64> events{};
    for (bool is_running = true; is_running;) {
      const int count = epoll_wait(epoll_.get(), events.data(), events.size(), milliseconds_to_wait());
      for (int i = 0; i < count; ++i) {
        if (events[i].data.fd == notifier_.get()) {
          is_running = run_commands();
          continue;
        }
        act(events[i].data.fd,
            ((events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0 ? CURL_CSELECT_IN : 0) |
                ((events[i].events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
      }
      if (Clock::now() >= timer_) {
        timer_ = Clock::time_point::max();
        act(CURL_SOCKET_TIMEOUT, 0);
      }
      if (Clock::now() >= next_tick_) tick();
    }
  }

  int milliseconds_to_wait() const {
    const Clock::time_point until = running_.empty() ? timer_ : std::min(timer_, next_tick_);
    if (until == Clock::time_point::max()) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
    return static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, kTick.count()));
  }

  // Returns false once the loop is to stop.
  bool run_commands() {
    eventfd_t notifications = 0;
    eventfd_read(notifier_.get(), &notifications);
    std::unique_lock lock(mutex_);
    if (is_stopping_) return false;
    const auto commands = std::exchange(commands_, {});
    lock.unlock();
    for (const auto& [command, transfer] : commands) {
      if (command == Command::kStart) start(transfer);
      if (transfer->handle() == nullptr) continue;
      if (command == Command::kResume) transfer->resume();
      if (command == Command::kCancel) finish(transfer->handle(), cancelled());
    }
    deliver();
    return true;
  }

  void start(const std::shared_ptr<Transfer>& transfer) {
    try {
      running_.emplace(transfer->start(fed_), transfer);
    } catch (const std::bad_alloc&) {
      return transfer->finish(transfer->failure_of(CURLE_OUT_OF_MEMORY));
    }
    if (libcurl().multi_add_handle(multi_.get(), transfer->handle()) != CURLM_OK)
      finish(transfer->handle(), transfer->failure_of(CURLE_FAILED_INIT));
  }

  void act(curl_socket_t socket, int events) {
    int left = 0;
    libcurl().multi_socket_action(multi_.get(), socket, events, &left);
    deliver();
  }

  void deliver() {
    int left = 0;
    while (const CURLMsg* message = libcurl().multi_info_read(multi_.get(), &left))
      finish(message->easy_handle, running_.at(message->easy_handle)->failure_of(message->data.result));
    // A flush may feed its transfer again.
    while (!fed_.empty()) {
      const auto found = running_.find(fed_.back());
      fed_.pop_back();
      if (found != running_.end()) found->second->flush();
    }
  }

  void tick() {
    const Clock::time_point now = Clock::now();
    next_tick_ = now + kTick;
    std::vector<std::pair<CURL*, StreamFailure>> late;
    for (const auto& [handle, transfer] : running_) {
      if (auto failure = transfer->overdue(now)) late.emplace_back(handle, *std::move(failure));
    }
    for (auto& [handle, failure] : late) finish(handle, std::move(failure));
  }

  void finish(CURL* handle, std::optional<StreamFailure> failure) {
    libcurl().multi_remove_handle(multi_.get(), handle);
    running_.extract(handle).mapped()->finish(std::move(failure));
  }

  const FileDescriptor epoll_{epoll_create1(EPOLL_CLOEXEC)};
  const FileDescriptor notifier_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  Clock::time_point timer_ = Clock::time_point::max();
  // It comes after what its callbacks use, since it calls them as it is destroyed.
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{libcurl().multi_init(),
                                                               libcurl().multi_cleanup};
  std::unordered_map<CURL*, std::shared_ptr<Transfer>> running_;
  std::vector<CURL*> fed_;
  Clock::time_point next_tick_{};

  std::mutex mutex_;  // for the two below
  std::vector<std::pair<Command, std::shared_ptr<Transfer>>> commands_;
  bool is_stopping_ = false;
  std::thread thread_;
};

namespace {

using Command = StreamingClient::Loop::Command;

class OpenStream final : public ResponseStream {
 public:
  OpenStream(std::shared_ptr<StreamingClient::Loop> loop, StreamRequest request) : loop_(std::move(loop)) {
    std::stop_token stop = std::move(request.stop);
    transfer_ = std::make_shared<Transfer>(std::move(request));
    loop_->post(Command::kStart, transfer_);
    on_stop_.emplace(std::move(stop), [this] { loop_->post(Command::kCancel, transfer_); });
  }

  ~OpenStream() override { loop_->post(Command::kCancel, transfer_); }

  void read(Receive receive) override {
    // `receive` may drop this stream.
    const auto loop = loop_;
    const auto transfer = transfer_;
    if (transfer->inbox.read(std::move(receive))) loop->post(Command::kResume, transfer);
  }

  int status() const override { return transfer_->status; }
  const HeaderLines& headers() const override { return transfer_->headers; }

 private:
  std::shared_ptr<StreamingClient::Loop> loop_;
  std::shared_ptr<Transfer> transfer_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace

std::string_view name_of(StreamFailure::Cause cause) {
  constexpr std::array kNames{"unreachable", "tls", "timeout", "broken", "cancelled"};
  return kNames.at(static_cast<std::size_t>(cause));
}

StreamingClient::StreamingClient() : loop_(std::make_shared<Loop>()) {}

StreamingClient::~StreamingClient() {
  stop();
}

std::unique_ptr<ResponseStream> StreamingClient::send(StreamRequest request) {
  return std::make_unique<OpenStream>(loop_, std::move(request));
}

void StreamingClient::stop() {
  loop_->stop();
}

}  // namespace turnout::inline base
