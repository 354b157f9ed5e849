// One client's connection, for server.cpp alone. All of it runs on the I/O thread.
#pragma once

#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "serving/http/io_queue.h"
#include "serving/http/server.h"
#include "serving/http/unpacking.h"

namespace turnout::serving::http {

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
// Without this limit the kernel would buffer megabytes for each slow reader, which no Reservation counts.
inline constexpr int kMaxUnsentBytes = 128 << 10;

class Connection;

// What the connections share.
struct SharedState {
  ServerOptions options;
  Handler handler;
  std::shared_ptr<IoQueue> io_queue{};
  std::set<std::shared_ptr<Connection>> open{};
  std::map<std::string, std::size_t> by_address{};  // how many of them each has
  bool draining = false;
  std::string date{};
  std::optional<FairQueue> unpackers{};  // its threads start with the first body that needs them
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(SharedState& shared, Socket socket, std::string address)
      : shared_(shared),
        limits_(shared.options.limits),
        socket_(std::move(socket)),
        address_(std::move(address)) {}

  void start(bool has_slot) {
    shared_.open.insert(shared_from_this());
    ++shared_.by_address[address_];
    shared_.options.on_connections(shared_.open.size());
    std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored_);
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMaxUnsentBytes,
               sizeof kMaxUnsentBytes);
    if (has_slot) return await_request();
    refuse(503, "too_many_connections",
           fmt::format("the server has its limit of {} connections; try again", limits_.connections));
  }

  const std::string& address() const { return address_; }
  bool is_idle() const { return phase_ == Phase::kIdle || phase_ == Phase::kLingering; }
  bool is_being_served() const { return phase_ == Phase::kHandling || phase_ == Phase::kWriting; }

  void tick(Clock::time_point now) {
    // A busy client's next request may be on its way, so even an idle connection gets one more tick.
    if (shared_.draining && phase_ == Phase::kIdle) deadline_ = std::min(deadline_, now + kTick);
    if (disconnect_ && !is_watching_ && has_left()) return close();
    if (now < deadline_) return;
    if (phase_ != Phase::kReading) return close();
    phase_ = Phase::kTooSlow;
    std::ignore = socket_.cancel(ignored_);
  }

  void close() {
    // The "0" that has_left() sent ahead could pass for the last chunk, so it is made the start of one that
    // never comes.
    if (std::exchange(is_ahead_, false) && more_) send_now("1\r\n");
    std::ignore = socket_.close(ignored_);
    if (disconnect_) disconnect_->request_stop();
    more_ = nullptr;
    if (shared_.open.erase(shared_from_this()) == 0) return;
    if (--shared_.by_address[address_] == 0) shared_.by_address.erase(address_);
    shared_.options.on_connections(shared_.open.size());
  }

 private:
  enum class Phase { kIdle, kReading, kTooSlow, kHandling, kWriting, kLingering };
  using Step = void (Connection::*)();

  void enter(Phase phase, Clock::duration timeout) {
    phase_ = phase;
    deadline_ = Clock::now() + timeout;
  }

  void wait_for_handler() {
    phase_ = Phase::kHandling;
    deadline_ = Clock::time_point::max();
  }

  void await_request() {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(UINT64_MAX);  // until the header says what the request is
    request_ = {.method = "", .path = {}, .caller = address_};
    is_head_ = has_probed_ = false;
    error_shape_ = error_response;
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
      std::string().swap(part_);
      error ? close() : (this->*next)();
    };
    const std::string_view end = !part_.empty() && more_ && is_http11_ ? "\r\n" : "";
    const std::array<asio::const_buffer, 3> buffers{asio::buffer(output_), asio::buffer(part_),
                                                    asio::buffer(end.data(), end.size())};
    asio::async_write(socket_, buffers, on_written);
  }

  void parse() {
    if (phase_ == Phase::kIdle) enter(Phase::kReading, limits_.request);
    while (!parser_->is_done()) {
      if (buffer_.size() == 0) return read(&Connection::parse);
      const bool had_header = parser_->is_header_done();
      if (had_header && parser_->chunked() && !reserve_body(parser_->get().body().size() + buffer_.size()))
        return refuse(short_of_memory(error_shape_));
      ErrorCode error;
      buffer_.consume(parser_->put(buffer_.data(), error));
      // Beast sets no limit on a chunk's own header, or on trailers.
      if (error == beast::http::error::need_more && buffer_.size() <= kMaxHeaderBytes)
        return read(&Connection::parse);
      if (error) return refuse_malformed(error);
      if (had_header || !parser_->is_header_done()) continue;
      if (std::cmp_greater(std::distance(parser_->get().begin(), parser_->get().end()), kMaxHeaderLines))
        return refuse_malformed(beast::http::error::header_limit);
      if (const char* fault = take_header()) return refuse(400, "bad_request", fault);
      if (!admit()) return;
      if (!parser_->is_done() && is_http11_ && beast::iequals(parser_->get()["expect"], "100-continue")) {
        output_ = "HTTP/1.1 100 Continue\r\n\r\n";
        return write(&Connection::parse);
      }
    }
    take_body();
  }

  // The header is copied before the body is read, since Beast would mix trailers in. Returns what is wrong,
  // if anything is.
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
    if (const char* fault = parse_target(message.target(), request_)) return fault;
    if (is_http11_ && message.count(beast::http::field::host) != 1) return "send one Host header";
    if (!beast::iequals(request_.header("transfer-encoding").value_or("chunked"), "chunked"))
      return "the only Transfer-Encoding that is read is chunked";
    return nullptr;
  }

  // Returns false if the request has been refused.
  bool admit() {
    Admission admission = shared_.options.admit(request_);
    if (!admission.caller.empty()) request_.caller = std::move(admission.caller);
    memory_ = request_.memory = std::make_shared<Reservation>(shared_.options.memory, request_.caller);
    memory_per_byte_ = admission.memory_per_byte;
    error_shape_ = admission.error;
    body_limit_ = admission.body_bytes.value_or(limits_.body_bytes);
    parser_->body_limit(body_limit_);
    const std::uint64_t length = parser_->content_length().value_or(0);
    const std::string coding(request_.header("content-encoding").value_or(""));
    const auto encoding = parser_->is_done() ? Encoding::kIdentity : encoding_named(coding);
    request_.headers.erase("content-encoding");
    encoding_ = encoding.value_or(Encoding::kIdentity);
    if (admission.refusal) {
      // The next request can be found only if this one is all here.
      keeps_alive_ = keeps_alive_ && !parser_->chunked() && length <= buffer_.size();
      buffer_.consume(length);
      send(*admission.refusal);
    } else if (!encoding) {
      refuse(unknown_encoding(coding, error_shape_));
    } else if (length > body_limit_) {
      refuse_malformed(beast::http::error::body_limit);
    } else if (!memory_->grow_to(length * memory_per_byte_)) {
      refuse(short_of_memory(error_shape_));
    } else {
      return true;
    }
    return false;
  }

  // Makes space for a body that comes in chunks. It grows in few steps, since each copy holds up every
  // connection.
  bool reserve_body(std::size_t bytes) {
    constexpr std::size_t kGrowth = 8;
    std::string& body = parser_->get().body();
    bytes = std::min(bytes, body_limit_);
    if (!memory_->grow_to(bytes * memory_per_byte_)) return false;
    if (bytes <= body.capacity()) return true;
    std::size_t capacity = body_limit_;
    while (capacity / kGrowth >= bytes) capacity /= kGrowth;
    body.reserve(capacity);
    return true;
  }

  bool send_now(std::string_view bytes) {
    return ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
  }

  int socket_events() {
    pollfd watched{socket_.native_handle(), POLLRDHUP, 0};
    return poll(&watched, 1, 0) > 0 ? watched.revents : 0;
  }

  // A client that has gone and one that has only finished sending look alike, until a byte draws a reset from
  // the first. So one is sent ahead: the first of "HTTP", or a zero in front of the next chunk's size.
  bool has_left() {
    int events = socket_events();
    if (events == POLLRDHUP && phase_ == Phase::kHandling && !has_probed_ && (is_http11_ || !more_)) {
      has_probed_ = is_ahead_ = send_now(more_ ? "0" : "H");
      events = socket_events();
    }
    return (events & ~POLLRDHUP) != 0;
  }

  std::stop_token watch_client() {
    if (!disconnect_) disconnect_.emplace();
    const auto on_readable = [this, self = shared_from_this()](ErrorCode error) {
      is_watching_ = false;
      if (error || !disconnect_) return;
      char next = 0;
      const ssize_t count = recv(socket_.native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT);
      if (count < 0) return errno == EAGAIN ? void(watch_client()) : close();
      // The socket stays readable, with its end or with the next request, so tick() takes over.
      if (has_left()) close();
    };
    if (!std::exchange(is_watching_, true)) socket_.async_wait(Socket::wait_read, on_readable);
    return disconnect_->get_token();
  }

  void take_body() {
    std::string body = std::move(parser_->get().body());
    parser_.reset();
    wait_for_handler();
    if (encoding_ != Encoding::kIdentity && !body.empty()) return unpack(std::move(body));
    if (auto refusal = undeclared_encoding(body, error_shape_)) return refuse(*std::move(refusal));
    request_.body = std::move(body);
    handle();
  }

  // The work is on another thread, since a few kilobytes can stand for many megabytes.
  void unpack(std::string body) {
    if (!shared_.unpackers) shared_.unpackers.emplace(FairQueue::Options(), shared_.options.log);
    const auto once = std::make_shared<OneShot<Connection, Unpacked>>(shared_.io_queue, weak_from_this(),
                                                                      &Connection::take_unpacked);
    auto task = unpacking({std::move(body), encoding_, body_limit_, memory_, memory_per_byte_, error_shape_},
                          watch_client(), [once](Unpacked result) { once->send(std::move(result)); });
    shared_.unpackers->push(request_.caller, std::move(task), true);
  }

  void take_unpacked(std::optional<Unpacked> result) {
    if (!socket_.is_open() || !result) return answer(std::nullopt);
    if (auto* refusal = std::get_if<Response>(&*result)) return refuse(std::move(*refusal));
    set_unpacked_body(request_, std::get<std::string>(*std::move(result)));
    handle();
  }

  void handle() {
    request_.watch_client = [this] { return watch_client(); };
    only_reads_ = request_.method == "GET";
    const auto once = std::make_shared<OneShot<Connection, Response>>(shared_.io_queue, weak_from_this(),
                                                                      &Connection::answer);
    shared_.handler(std::move(request_), [once](Response response) { once->send(std::move(response)); });
  }

  void answer(std::optional<Response> response) {
    if (!socket_.is_open()) return;
    if (!response) return refuse(500, "internal_error", "the request was dropped; see the server's log");
    // A slow reader keeps its reply in memory, so the reply needs a reservation. That of a change is sent
    // regardless: it is small, or was allowed for.
    if (!memory_->grow_to(response->body.size()) && only_reads_) return refuse(short_of_memory(error_shape_));
    send(*response);
  }

  void refuse_malformed(ErrorCode error) {
    if (error == beast::http::error::body_limit) {
      refuse(413, "body_too_large", fmt::format("the body is over the limit of {} bytes", body_limit_));
    } else if (error == beast::http::error::header_limit || error == beast::http::error::need_more) {
      refuse(431, "header_too_large",
             fmt::format("the header is over the limit of {} bytes or {} lines", kMaxHeaderBytes,
                         kMaxHeaderLines));
    } else {
      refuse(400, "bad_request", "the request is not valid HTTP/1.1: " + error.message());
    }
  }

  void refuse(int status, const std::string& code, const std::string& message) {
    refuse(error_shape_(status, code, message, ""));
  }

  void refuse(Response response) {
    shared_.options.on_refusal(response.status);
    keeps_alive_ = false;
    send(response);
  }

  void send(Response& response) {
    parser_.reset();
    request_ = {};
    // HTTP/1.0 has no chunks: there a stream ends with its connection.
    keeps_alive_ = keeps_alive_ && !shared_.draining && (is_http11_ || !response.more);
    const auto reason = beast::http::obsolete_reason(beast::http::int_to_status(response.status));
    output_ = fmt::format("HTTP/1.1 {} {}\r\n", response.status, std::string_view(reason));
    if (is_ahead_) output_.erase(0, 1);
    append_header(output_, "Date", shared_.date);
    if (!keeps_alive_ || !is_http11_)
      append_header(output_, "Connection", keeps_alive_ ? "keep-alive" : "close");
    const bool has_body = response.status != 204 && response.status != 304;
    if (has_body) append_header(output_, "Content-Type", response.content_type);
    if (has_body && !response.more)
      append_header(output_, "Content-Length", std::to_string(response.body.size()));
    if (has_body && response.more && is_http11_) append_header(output_, "Transfer-Encoding", "chunked");
    for (const auto& [name, value] : response.headers) append_header(output_, name, value);
    for (const auto& usual : shared_.options.headers) {
      const auto replaces = [&](const auto& own) { return beast::iequals(own.first, usual.first); };
      if (std::ranges::none_of(response.headers, replaces)) append_header(output_, usual.first, usual.second);
    }
    output_ += "\r\n";
    if (has_body && !is_head_) {
      more_ = std::move(response.more);
      set_part(std::move(response.body));
    }
    flush();
  }

  void set_part(std::string part) {
    part_ = std::move(part);
    if (!part_.empty() && more_ && is_http11_) output_ += fmt::format("{:x}\r\n", part_.size());
  }

  void flush() {
    is_ahead_ = false;
    enter(Phase::kWriting, limits_.response);
    write(more_ ? &Connection::ask_for_more : &Connection::finish);
  }

  void ask_for_more() {
    if (!more_) return;  // closed meanwhile
    wait_for_handler();
    const auto once = std::make_shared<OneShot<Connection, std::string>>(shared_.io_queue, weak_from_this(),
                                                                         &Connection::send_part);
    more_([once](std::string part, bool failed) {
      once->send(failed ? std::nullopt : std::optional(std::move(part)));
    });
  }

  void send_part(std::optional<std::string> part) {
    if (!part) return close();
    set_part(*std::move(part));
    if (part_.empty()) {
      more_ = nullptr;
      if (is_http11_) output_ = "0\r\n\r\n";
    }
    flush();
  }

  void finish() {
    disconnect_.reset();
    memory_.reset();
    if (keeps_alive_) return await_request();
    std::ignore = socket_.shutdown(Socket::shutdown_send, ignored_);
    lingers_until_ = Clock::now() + std::max<Clock::duration>(limits_.request, kLinger);
    discard();
  }

  // Many clients read nothing until they have sent all of a body, so it goes on while bytes come.
  void discard() {
    enter(Phase::kLingering, std::min<Clock::duration>(kLinger, lingers_until_ - Clock::now()));
    buffer_.clear();
    read(&Connection::discard);
  }

  SharedState& shared_;
  const Limits& limits_;
  Socket socket_;
  const std::string address_;
  ErrorCode ignored_;
  Phase phase_ = Phase::kIdle;
  Clock::time_point deadline_;
  Clock::time_point lingers_until_;
  beast::flat_buffer buffer_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  Request request_;
  bool is_http11_ = true;
  bool is_head_ = false;
  bool keeps_alive_ = false;
  bool only_reads_ = false;
  std::string output_;
  std::string part_;  // of the body, which follows output_
  std::function<void(Deliver)> more_;
  ErrorShape error_shape_ = error_response;
  Encoding encoding_ = Encoding::kIdentity;
  std::size_t body_limit_ = 0;
  std::shared_ptr<Reservation> memory_;
  std::size_t memory_per_byte_ = 1;
  std::optional<std::stop_source> disconnect_;  // while a handler wants to know of it
  bool is_watching_ = false;
  bool has_probed_ = false;
  bool is_ahead_ = false;  // the probe's byte has been sent, and what it belongs to has not
};

}  // namespace turnout::serving::http
