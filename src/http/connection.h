// One client's connection, for server.cpp alone. All of it runs on the I/O thread, but for Mailbox and Once.
#pragma once

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "http/server.h"
#include "http/wire.h"

namespace turnout::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using Clock = std::chrono::steady_clock;
using ErrorCode = boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

// Deadlines are looked at this often, which is cheaper than setting a timer at each step of a request.
inline constexpr std::chrono::milliseconds kTick{100};
// Closing a socket that has unread bytes resets it, and the client may then never see the response.
inline constexpr std::chrono::seconds kLinger{2};
inline constexpr std::size_t kReadBytes = 16 << 10;

// How other threads reach the I/O thread, for as long as there is one.
class Mailbox {
 public:
  explicit Mailbox(asio::io_context& context) : context_(&context) {}

  void post(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    if (context_ != nullptr) asio::post(*context_, std::move(work));
  }

  void close() {
    const std::lock_guard lock(mutex_);
    context_ = nullptr;
  }

 private:
  std::mutex mutex_;
  asio::io_context* context_;
};

class Connection;

// What the connections share.
struct Hub {
  ServerOptions options;
  Handler handler;
  std::shared_ptr<Mailbox> mailbox{};
  std::set<std::shared_ptr<Connection>> open{};
  bool draining = false;
  std::string date{};
};

// Takes one value to a connection from any thread: the first that is sent, or else nothing once it is
// dropped.
template <typename Value>
class Once {
 public:
  using Receive = void (Connection::*)(std::optional<Value>);

  Once(std::shared_ptr<Mailbox> mailbox, std::weak_ptr<Connection> connection, Receive receive)
      : mailbox_(std::move(mailbox)), connection_(std::move(connection)), receive_(receive) {}
  ~Once() { send(std::nullopt); }  // NOLINT(bugprone-exception-escape): only without memory for a few bytes

  void send(std::optional<Value> value) {
    if (sent_.exchange(true)) return;
    mailbox_->post([weak = connection_, receive = receive_, value = std::move(value)]() mutable {
      if (const auto connection = weak.lock()) (*connection.*receive)(std::move(value));
    });
  }

 private:
  std::shared_ptr<Mailbox> mailbox_;
  std::weak_ptr<Connection> connection_;
  Receive receive_;
  std::atomic<bool> sent_{false};
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Hub& hub, Socket socket) : hub_(hub), limits_(hub.options.limits), socket_(std::move(socket)) {}

  void start() {
    std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored_);
    if (hub_.open.size() <= limits_.connections) return await_request();
    refuse(503, "too_many_connections",
           fmt::format("the server has its limit of {} connections; try again", limits_.connections));
  }

  void tick(Clock::time_point now) {
    // A busy client's next request may be on its way, so even an idle connection gets one more tick.
    if (hub_.draining && phase_ == Phase::kIdle) deadline_ = std::min(deadline_, now + kTick);
    if (departure_ && !is_watching_ && has_hung_up()) return close();
    if (now < deadline_) return;
    if (phase_ != Phase::kReading) return close();
    phase_ = Phase::kTooSlow;
    std::ignore = socket_.cancel(ignored_);
  }

  void close() {
    std::ignore = socket_.close(ignored_);
    if (departure_) departure_->request_stop();
    more_ = nullptr;
    hub_.open.erase(shared_from_this());
    hub_.options.on_connections(hub_.open.size());
  }

 private:
  enum class Phase { kIdle, kReading, kTooSlow, kHandling, kWriting, kLingering };
  using Step = void (Connection::*)();

  void enter(Phase phase, Clock::duration patience) {
    phase_ = phase;
    deadline_ = Clock::now() + patience;
  }

  void wait_for_handler() {
    phase_ = Phase::kHandling;
    deadline_ = Clock::time_point::max();
  }

  void await_request() {
    parser_.emplace();
    parser_->header_limit(kMostHeaderBytes);
    parser_->body_limit(UINT64_MAX);  // until the header says what the request is
    request_ = {};
    is_head_ = false;
    enter(Phase::kIdle, limits_.idle);
    buffer_.size() == 0 ? read(&Connection::parse) : parse();
  }

  void read(Step next) {
    const auto on_read = [this, self = shared_from_this(), next](ErrorCode error, std::size_t bytes) {
      if (phase_ == Phase::kTooSlow) {
        return refuse(408, "request_timeout",
                      fmt::format("the request did not arrive within {} ms", limits_.request.count()));
      }
      if (error) return close();
      buffer_.commit(bytes);
      (this->*next)();
    };
    socket_.async_read_some(buffer_.prepare(kReadBytes), on_read);
  }

  void write(Step next) {
    const auto on_written = [this, self = shared_from_this(), next](ErrorCode error, std::size_t /*bytes*/) {
      std::string().swap(output_);  // an idle connection should not hold on to its largest response
      error ? close() : (this->*next)();
    };
    asio::async_write(socket_, asio::buffer(output_), on_written);
  }

  void parse() {
    if (phase_ == Phase::kIdle) enter(Phase::kReading, limits_.request);
    while (!parser_->is_done()) {
      if (buffer_.size() == 0) return read(&Connection::parse);
      const bool had_header = parser_->is_header_done();
      ErrorCode error;
      buffer_.consume(parser_->put(buffer_.data(), error));
      // Beast sets no limit on a chunk's own header, or on trailers.
      if (error == beast::http::error::need_more && buffer_.size() <= kMostHeaderBytes)
        return read(&Connection::parse);
      if (error) return refuse_malformed(error);
      if (had_header || !parser_->is_header_done()) continue;
      if (const char* fault = take_header()) return refuse(400, "bad_request", fault);
      if (!limit_body()) return refuse_malformed(beast::http::error::body_limit);
      if (!parser_->is_done() && is_http11_ && beast::iequals(parser_->get()["expect"], "100-continue")) {
        output_ = "HTTP/1.1 100 Continue\r\n\r\n";
        return write(&Connection::parse);
      }
    }
    handle();
  }

  // Before the body, since Beast would mix trailers in. Returns what is wrong, if anything is.
  const char* take_header() {
    const auto& message = parser_->get();
    is_http11_ = message.version() >= 11;
    is_head_ = message.method() == beast::http::verb::head;
    keeps_alive_ = parser_->keep_alive();
    request_.method = is_head_ ? "GET" : std::string(message.method_string());
    for (const auto& field : message) {
      std::string& value = request_.headers[ascii_lowercase(field.name_string())];
      value.append(value.empty() ? "" : ", ").append(field.value());
    }
    if (!parse_target(message.target(), request_))
      return "the path must start with /, and each % in it must have two hexadecimal digits";
    if (is_http11_ && message.count(beast::http::field::host) != 1) return "send one Host header";
    const auto coding = request_.headers.find("transfer-encoding");
    if (coding != request_.headers.end() && !beast::iequals(coding->second, "chunked"))
      return "the only Transfer-Encoding that is read is chunked";
    return nullptr;
  }

  // False if the length that the header gives is already too much.
  bool limit_body() {
    body_limit_ = hub_.options.body_limit ? hub_.options.body_limit(request_) : limits_.body_bytes;
    parser_->body_limit(body_limit_);
    return parser_->content_length().value_or(0) <= body_limit_;
  }

  bool has_hung_up() {
    pollfd watched{socket_.native_handle(), POLLRDHUP, 0};
    return poll(&watched, 1, 0) > 0;
  }

  std::stop_token watch_client() {
    if (!departure_) departure_.emplace();
    const auto on_readable = [this, self = shared_from_this()](ErrorCode error) {
      is_watching_ = false;
      if (error || !departure_) return;
      char next = 0;
      const ssize_t count = recv(socket_.native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT);
      if (count > 0) return;  // its next request, which has to wait; tick() takes over
      count < 0 && errno == EAGAIN ? void(watch_client()) : close();
    };
    if (!std::exchange(is_watching_, true)) socket_.async_wait(Socket::wait_read, on_readable);
    return departure_->get_token();
  }

  void handle() {
    request_.watch_client = [this] { return watch_client(); };
    request_.body = std::move(parser_->get().body());
    wait_for_handler();
    const auto once = std::make_shared<Once<Response>>(hub_.mailbox, weak_from_this(), &Connection::answer);
    hub_.handler(std::move(request_), [once](Response response) { once->send(std::move(response)); });
  }

  void answer(std::optional<Response> response) {
    if (!response) return refuse(500, "internal_error", "the request was dropped; see the server's log");
    send(*response);
  }

  void refuse_malformed(ErrorCode error) {
    if (error == beast::http::error::body_limit) {
      refuse(413, "body_too_large", fmt::format("the body is over the limit of {} bytes", body_limit_));
    } else if (error == beast::http::error::header_limit || error == beast::http::error::need_more) {
      refuse(431, "header_too_large",
             fmt::format("the header is over the limit of {} bytes", kMostHeaderBytes));
    } else {
      refuse(400, "bad_request", "the request is not valid HTTP/1.1: " + error.message());
    }
  }

  void refuse(int status, const std::string& code, const std::string& message) {
    hub_.options.on_refusal(status);
    keeps_alive_ = false;
    Response response = error_response(status, code, message);
    if (status == 503) response.headers.emplace_back("Retry-After", "1");
    send(response);
  }

  void send(Response& response) {
    // HTTP/1.0 has no chunks: there a stream ends with its connection.
    keeps_alive_ = keeps_alive_ && !hub_.draining && (is_http11_ || !response.more);
    const auto reason = beast::http::obsolete_reason(beast::http::int_to_status(response.status));
    output_ = fmt::format("HTTP/1.1 {} {}\r\n", response.status, std::string_view(reason));
    append_header(output_, "Date", hub_.date);
    if (!keeps_alive_ || !is_http11_)
      append_header(output_, "Connection", keeps_alive_ ? "keep-alive" : "close");
    const bool has_body = response.status != 204 && response.status != 304;
    if (has_body) append_header(output_, "Content-Type", response.content_type);
    if (has_body && !response.more)
      append_header(output_, "Content-Length", std::to_string(response.body.size()));
    if (has_body && response.more && is_http11_) append_header(output_, "Transfer-Encoding", "chunked");
    for (const auto& [name, value] : response.headers) append_header(output_, name, value);
    for (const auto& usual : hub_.options.headers) {
      const auto replaces = [&](const auto& own) { return beast::iequals(own.first, usual.first); };
      if (std::ranges::none_of(response.headers, replaces)) append_header(output_, usual.first, usual.second);
    }
    output_ += "\r\n";
    if (has_body && !is_head_) {
      more_ = std::move(response.more);
      append_body(response.body);
    }
    flush();
  }

  void append_body(const std::string& part) {
    if (part.empty()) return;
    output_ += more_ && is_http11_ ? fmt::format("{:x}\r\n{}\r\n", part.size(), part) : part;
  }

  void flush() {
    enter(Phase::kWriting, limits_.response);
    write(more_ ? &Connection::ask_for_more : &Connection::finish);
  }

  void ask_for_more() {
    if (!more_) return;  // closed meanwhile
    wait_for_handler();
    const auto once =
        std::make_shared<Once<std::string>>(hub_.mailbox, weak_from_this(), &Connection::send_part);
    more_([once](std::string part, bool failed) {
      once->send(failed ? std::nullopt : std::optional(std::move(part)));
    });
  }

  void send_part(std::optional<std::string> part) {
    if (!part) return close();
    append_body(*part);
    if (part->empty()) {
      more_ = nullptr;
      if (is_http11_) output_ = "0\r\n\r\n";
    }
    flush();
  }

  void finish() {
    departure_.reset();
    if (keeps_alive_) return await_request();
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored_);
    enter(Phase::kLingering, kLinger);
    discard();
  }

  void discard() {
    buffer_.clear();
    read(&Connection::discard);
  }

  Hub& hub_;
  const Limits& limits_;
  Socket socket_;
  ErrorCode ignored_;
  Phase phase_ = Phase::kIdle;
  Clock::time_point deadline_;
  beast::flat_buffer buffer_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  Request request_;
  bool is_http11_ = true;
  bool is_head_ = false;
  bool keeps_alive_ = false;
  std::string output_;
  std::function<void(Deliver)> more_;
  std::size_t body_limit_ = 0;
  std::optional<std::stop_source> departure_;  // while a handler wants to know of it
  bool is_watching_ = false;
};

}  // namespace turnout::http
