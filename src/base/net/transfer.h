// One exchange of a StreamingClient.
#pragma once

#include <mutex>

#include "base/net/libcurl.h"
#include "base/net/streaming_client.h"

namespace turnout::inline base {

// What has arrived and has not been read. Thread-safe.
class Inbox {
 public:
  // Returns whether the sender has paused, and should go on.
  bool read(ResponseStream::Receive receive);
  // Returns whether the sender should pause.
  bool add(std::string bytes);
  void end(std::string bytes, std::optional<StreamFailure> failure);
  // Drops the waiting reader, and any later one, without calling it.
  void abandon();

 private:
  void hand_over(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::string bytes_;
  ResponseStream::Receive reader_;
  std::optional<StreamFailure> failure_;
  bool has_ended_ = false;
  bool is_full_ = false;
  bool is_abandoned_ = false;
};

// Used on the client's thread alone, but for the inbox and, after its first part, the status and the headers.
class Transfer {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Transfer(StreamRequest request) : request_(std::move(request)) {}

  // The transfer adds its handle to `fed` when bytes arrive.
  CURL* start(std::vector<CURL*>& fed);
  CURL* handle() const { return curl_.get(); }
  // Passes on what has arrived. It is called outside libcurl, so that a short response comes with its end.
  void flush();
  void resume();
  std::optional<StreamFailure> overdue(Clock::time_point now) const;
  std::optional<StreamFailure> failure_of(CURLcode code) const;
  // Call this once the handle has been removed from the multi handle.
  void finish(std::optional<StreamFailure> failure);

  Inbox inbox;
  int status = 0;
  HeaderLines headers;

 private:
  void set_request();
  void set_connection() const;
  static int before_sending(void* self, char* /*address*/, char* /*own_address*/, int /*port*/,
                            int /*own_port*/);
  static std::size_t take_header(char* bytes, std::size_t size, std::size_t count, void* self);
  static std::size_t take_body(char* bytes, std::size_t size, std::size_t count, void* self);

  StreamRequest request_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, libcurl().easy_cleanup};
  HeaderList lines_{nullptr, libcurl().slist_free_all};
  std::vector<CURL*>* fed_ = nullptr;
  std::string arrived_;
  std::size_t header_bytes_ = 0;
  bool has_head_ = false;
  bool has_body_ = false;
  bool is_held_ = false;  // libcurl has bytes that there was no room for
  std::optional<Clock::time_point> may_resend_until_;
  Clock::time_point deadline_;
};

}  // namespace turnout::inline base
