#include "base/net/transfer.h"

#include <fmt/format.h>

#include "base/cache_dir.h"
#include "base/utf8.h"

namespace turnout::inline base {
namespace {

using Cause = StreamFailure::Cause;

constexpr std::size_t kFullInbox = 64 << 10;
constexpr std::size_t kMaxStreamHeaderBytes = 64 << 10;

double in_seconds(std::chrono::milliseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

bool Inbox::read(ResponseStream::Receive receive) {
  std::unique_lock lock(mutex_);
  if (is_abandoned_) return false;
  const bool was_full = std::exchange(is_full_, false);
  reader_ = std::move(receive);
  hand_over(lock);
  return was_full;
}

bool Inbox::add(std::string bytes) {
  std::unique_lock lock(mutex_);
  bytes_.empty() ? bytes_.swap(bytes) : void(bytes_ += bytes);
  const bool is_full = is_full_ = !reader_ && bytes_.size() >= kFullInbox;
  hand_over(lock);
  return is_full;
}

void Inbox::end(std::string bytes, std::optional<StreamFailure> failure) {
  std::unique_lock lock(mutex_);
  bytes_.empty() ? bytes_.swap(bytes) : void(bytes_ += bytes);
  failure_ = std::move(failure);
  has_ended_ = true;
  hand_over(lock);
}

void Inbox::abandon() {
  ResponseStream::Receive dropped;  // outside the lock, since it may own the stream
  const std::scoped_lock lock(mutex_);
  is_abandoned_ = true;
  dropped.swap(reader_);
}

void Inbox::hand_over(std::unique_lock<std::mutex>& lock) {
  if (!reader_ || (bytes_.empty() && !has_ended_)) return;
  StreamPart part{.bytes = std::exchange(bytes_, {}), .is_last = has_ended_ && !failure_};
  if (part.bytes.empty()) part.failure = failure_;
  const ResponseStream::Receive reader = std::exchange(reader_, nullptr);
  lock.unlock();
  reader(std::move(part));
}

CURL* Transfer::start(std::vector<CURL*>& fed) {
  fed_ = &fed;
  deadline_ = Clock::now() + request_.limits.first_byte;
  curl_.reset(libcurl().easy_init());
  if (!curl_) throw std::bad_alloc();
  set_request();
  set_connection();
  libcurl().easy_setopt(handle(), CURLOPT_PREREQFUNCTION, &before_sending);
  libcurl().easy_setopt(handle(), CURLOPT_PREREQDATA, this);
  libcurl().easy_setopt(handle(), CURLOPT_HEADERFUNCTION, &take_header);
  libcurl().easy_setopt(handle(), CURLOPT_HEADERDATA, this);
  libcurl().easy_setopt(handle(), CURLOPT_WRITEFUNCTION, &take_body);
  libcurl().easy_setopt(handle(), CURLOPT_WRITEDATA, this);
  return handle();
}

void Transfer::set_request() {
  set_common_options(handle(), request_.url);
  libcurl().easy_setopt(handle(), CURLOPT_PATH_AS_IS, 1L);
  libcurl().easy_setopt(handle(), CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  if (request_.body) {
    libcurl().easy_setopt(handle(), CURLOPT_POSTFIELDSIZE_LARGE,
                          static_cast<curl_off_t>(request_.body->size()));
    libcurl().easy_setopt(handle(), CURLOPT_POSTFIELDS, request_.body->c_str());
  }
  // This asks for no compression, and has libcurl undo any that comes all the same.
  libcurl().easy_setopt(handle(), CURLOPT_ACCEPT_ENCODING, "identity");
  // To libcurl, "name:" means no such header, and "name;" an empty one.
  add_line(lines_, "Expect:");
  for (const auto& [name, value] : request_.headers)
    add_line(lines_, value.empty() ? name + ";" : fmt::format("{}: {}", name, value));
  libcurl().easy_setopt(handle(), CURLOPT_HTTPHEADER, lines_.get());
}

void Transfer::set_connection() const {
  // In HTTP/2 a paused stream is buffered up to its window, and may hold up the others.
  libcurl().easy_setopt(handle(), CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  libcurl().easy_setopt(handle(), CURLOPT_TCP_KEEPALIVE, 1L);
  libcurl().easy_setopt(handle(), CURLOPT_CONNECTTIMEOUT_MS,
                        static_cast<long>(request_.limits.connect.count()));
  if (!request_.ca_file.empty()) libcurl().easy_setopt(handle(), CURLOPT_CAINFO, request_.ca_file.c_str());
  // With a folder too, libcurl reads the whole file of certificates again for each connection.
  if (!request_.ca_file.empty() || !environment("SSL_CERT_DIR"))
    libcurl().easy_setopt(handle(), CURLOPT_CAPATH, nullptr);
}

// A server may close a kept connection just as it is used, so libcurl sends the request again, on each that
// it has. But one that hangs up later has read the request, and may have charged for it.
int Transfer::before_sending(void* self, char* /*address*/, char* /*own_address*/, int /*port*/,
                             int /*own_port*/) {
  std::optional<Clock::time_point>& until = static_cast<Transfer*>(self)->may_resend_until_;
  const bool may_send = !until || Clock::now() < *until;
  until = until ? Clock::time_point::min() : Clock::now() + std::chrono::seconds(1);
  return may_send ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

std::size_t Transfer::take_header(char* bytes, std::size_t size, std::size_t count, void* self) {
  auto& transfer = *static_cast<Transfer*>(self);
  const std::string_view line(bytes, size * count);
  transfer.header_bytes_ += line.size();
  if (transfer.header_bytes_ > kMaxStreamHeaderBytes) return 0;
  if (transfer.has_head_) return line.size();  // a trailer
  if (line.starts_with("HTTP/")) {
    transfer.status = status_in(line);
    transfer.headers.clear();                                    // of an interim response
  } else if (line.starts_with(' ') || line.starts_with('\t')) {  // a folded line goes on with the last
    if (!transfer.headers.empty()) transfer.headers.back().second.append(" ").append(trim(line));
  } else if (auto header = header_in(line)) {
    transfer.headers.push_back(*std::move(header));
  } else if (line == "\r\n" || line == "\n") {
    transfer.has_head_ = transfer.status >= 200;
    std::erase_if(transfer.headers, [](const auto& one) { return one.first == "content-encoding"; });
  }
  return line.size();
}

std::size_t Transfer::take_body(char* bytes, std::size_t size, std::size_t count, void* self) {
  auto& transfer = *static_cast<Transfer*>(self);
  if (!transfer.has_head_) return 0;
  // Without a pause, libcurl would read on for megabytes before it returned.
  transfer.is_held_ = transfer.arrived_.size() >= kFullInbox;
  if (transfer.is_held_) return CURL_WRITEFUNC_PAUSE;
  if (transfer.arrived_.empty()) transfer.fed_->push_back(transfer.handle());
  transfer.arrived_.append(bytes, size * count);
  return size * count;
}

void Transfer::flush() {
  if (arrived_.empty()) return;
  has_body_ = true;
  deadline_ = Clock::now() + request_.limits.stall;
  if (inbox.add(std::exchange(arrived_, {}))) {
    deadline_ = Clock::time_point::max();
    libcurl().easy_pause(handle(), CURLPAUSE_RECV);
  } else if (is_held_) {
    resume();
  }
}

void Transfer::resume() {
  deadline_ = Clock::now() + request_.limits.stall;
  is_held_ = false;
  libcurl().easy_pause(handle(), CURLPAUSE_CONT);
}

std::optional<StreamFailure> Transfer::overdue(Clock::time_point now) const {
  if (now < deadline_) return std::nullopt;
  const auto limit = has_body_ ? request_.limits.stall : request_.limits.first_byte;
  return StreamFailure{Cause::kTimeout, fmt::format("it sent nothing for {} s", in_seconds(limit))};
}

std::optional<StreamFailure> Transfer::failure_of(CURLcode code) const {
  switch (code) {
    case CURLE_OK:
      if (has_head_) return std::nullopt;
      return StreamFailure{Cause::kBroken, "it hung up before its header was whole"};
    case CURLE_OPERATION_TIMEDOUT:
      return StreamFailure{Cause::kUnreachable,
                           fmt::format("no connection within {} s", in_seconds(request_.limits.connect))};
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return StreamFailure{Cause::kUnreachable, ascii_lowercase(libcurl().easy_strerror(code))};
    case CURLE_PEER_FAILED_VERIFICATION:
      return StreamFailure{Cause::kTls, "its certificate is not trusted, or is for another name"};
    case CURLE_SSL_CACERT_BADFILE:
      return StreamFailure{Cause::kTls, "the file of certificates to trust cannot be read"};
    case CURLE_SSL_CONNECT_ERROR:
      return StreamFailure{Cause::kTls, "the TLS handshake failed"};
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_GOT_NOTHING:
      return StreamFailure{Cause::kBroken, "it hung up"};
    case CURLE_BAD_CONTENT_ENCODING:
      return StreamFailure{Cause::kBroken, "its reply is compressed in a way that cannot be read"};
    case CURLE_WRITE_ERROR:
      return StreamFailure{Cause::kBroken, "its header is too long, or is not HTTP"};
    default:
      return StreamFailure{Cause::kBroken, ascii_lowercase(libcurl().easy_strerror(code))};
  }
}

void Transfer::finish(std::optional<StreamFailure> failure) {
  curl_.reset();
  request_.body.reset();
  inbox.end(std::exchange(arrived_, {}), std::move(failure));
}

}  // namespace turnout::inline base
