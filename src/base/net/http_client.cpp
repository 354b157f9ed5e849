#include "base/net/http_client.h"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "base/fail.h"
#include "base/net/libcurl.h"
#include "base/number.h"
#include "base/utf8.h"

namespace turnout::inline base {
namespace {

constexpr int kMaxRedirects = 10;
constexpr int kPartialContent = 206;
constexpr long kBufferBytes = 256L << 10;
constexpr std::size_t kMaxHeaderBytes = std::size_t{256} << 10;
// Reading an unwanted body to its end keeps the connection, which is worth only so much.
constexpr std::uint64_t kMaxUnwantedBytes = std::uint64_t{64} << 10;

HeaderList header_list(const HttpRequest& request) {
  HttpHeaders headers = request.headers;
  if (request.first_byte > 0) headers["range"] = fmt::format("bytes={}-", request.first_byte);
  HeaderList list(nullptr, libcurl().slist_free_all);
  for (const auto& [name, value] : headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    if (std::ranges::any_of(line, [](unsigned char c) { return c < ' '; })) {
      fail("the HTTP header '{}' holds a control character; remove it", excerpt(name));
    }
    add_line(list, line);
  }
  return list;
}

struct Upload {
  std::string_view body;
  std::size_t max_reply_bytes;
};

// One request and its response: a GET with a sink, a POST with an upload, and a HEAD with neither.
class Exchange {
 public:
  Exchange(CURL* curl, std::string origin, const HttpClient::BodySink* sink, const Upload* upload = nullptr)
      : curl_(curl), origin_(std::move(origin)), sink_(sink), upload_(upload) {}

  HttpResponse run(const HttpRequest& request) {
    const HeaderList headers = header_list(request);
    configure(request, headers.get());
    const CURLcode code = libcurl().easy_perform(curl_);
    char* redirect = nullptr;
    libcurl().easy_getinfo(curl_, CURLINFO_REDIRECT_URL, &redirect);
    if (redirect != nullptr) response_.redirect = redirect;
    libcurl().easy_reset(curl_);  // it points into this object

    if (failure_) std::rethrow_exception(failure_);
    if (code != CURLE_OK && unwanted_bytes_ <= kMaxUnwantedBytes) fail_with(code);
    response_.url = request.url;
    return std::move(response_);
  }

 private:
  void configure(const HttpRequest& request, curl_slist* headers) {
    set_common_options(curl_, request.url);
    if (upload_ != nullptr) {
      libcurl().easy_setopt(curl_, CURLOPT_POSTFIELDSIZE_LARGE,
                            static_cast<curl_off_t>(upload_->body.size()));
      // Given a null pointer, curl would read standard input.
      libcurl().easy_setopt(curl_, CURLOPT_POSTFIELDS, upload_->body.empty() ? "" : upload_->body.data());
    } else {
      libcurl().easy_setopt(curl_, CURLOPT_NOBODY, sink_ == nullptr ? 1L : 0L);
    }
    libcurl().easy_setopt(curl_, CURLOPT_HTTPHEADER, headers);
    libcurl().easy_setopt(curl_, CURLOPT_USERAGENT, "turnout");
    libcurl().easy_setopt(curl_, CURLOPT_BUFFERSIZE, kBufferBytes);
    libcurl().easy_setopt(curl_, CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.connect_timeout.count()));
    libcurl().easy_setopt(curl_, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
    libcurl().easy_setopt(curl_, CURLOPT_LOW_SPEED_LIMIT, 1L);
    libcurl().easy_setopt(curl_, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.stall_timeout.count()));
    libcurl().easy_setopt(curl_, CURLOPT_ERRORBUFFER, detail_.data());
    libcurl().easy_setopt(curl_, CURLOPT_HEADERFUNCTION, &deliver<&Exchange::take_header>);
    libcurl().easy_setopt(curl_, CURLOPT_HEADERDATA, this);
    libcurl().easy_setopt(curl_, CURLOPT_WRITEFUNCTION, &deliver<&Exchange::take_body>);
    libcurl().easy_setopt(curl_, CURLOPT_WRITEDATA, this);
  }

  // An exception must not unwind through C, so it waits here while curl winds up.
  template <bool (Exchange::*Take)(std::string_view)>
  static std::size_t deliver(char* bytes, std::size_t size, std::size_t count, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    try {
      return (exchange.*Take)({bytes, size * count}) ? size * count : 0;
    } catch (...) {
      exchange.failure_ = std::current_exception();
      return 0;
    }
  }

  bool take_header(std::string_view line) {
    header_bytes_ += line.size();
    if (header_bytes_ > kMaxHeaderBytes) fail("{}: sent over {} bytes of headers", origin_, kMaxHeaderBytes);
    if (line.starts_with("HTTP/")) {
      response_.status = status_in(line);
      response_.headers.clear();  // of an interim response
    } else if (auto header = header_in(line)) {
      response_.headers[header->first] = std::move(header->second);
    }
    return true;
  }

  bool take_body(std::string_view bytes) {
    if (upload_ != nullptr) {
      if (response_.body.size() + bytes.size() > upload_->max_reply_bytes)
        fail("{}: sent a reply of over {} bytes", origin_, upload_->max_reply_bytes);
      response_.body += bytes;
      return true;
    }
    if (!response_.ok() || sink_ == nullptr) {
      unwanted_bytes_ += bytes.size();
      return unwanted_bytes_ <= kMaxUnwantedBytes;
    }
    if (!offset_) offset_ = response_.status == kPartialContent ? range_start() : 0;
    (*sink_)(*offset_, bytes);
    *offset_ += bytes.size();
    return true;
  }

  // Reads a range such as "bytes 100-199/200".
  std::uint64_t range_start() const {
    const std::string_view range = response_.header("content-range");
    const std::string_view numbers = range.substr(range.find(' ') + 1);
    const auto start = to_number<std::uint64_t>(numbers.substr(0, numbers.find('-')));
    if (!start) fail("{}: sent part of a file with the invalid range '{}'", origin_, excerpt(range));
    return *start;
  }

  [[noreturn]] void fail_with(CURLcode code) const {
    std::string cause = excerpt(detail_[0] != '\0' ? detail_.data() : libcurl().easy_strerror(code), 200);
    if (cause.size() > 1 && cause[1] >= 'a') cause.replace(0, 1, ascii_lowercase(cause.substr(0, 1)));
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
      fail("{}: {}; set SSL_CERT_FILE to a file of the certificates to trust", origin_, cause);
    }
    const bool cut_off = code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR ||
                         code == CURLE_GOT_NOTHING || code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
    throw NetworkError(fmt::format("{}: {}", origin_, cause), cut_off);
  }

  CURL* curl_;
  std::string origin_;
  const HttpClient::BodySink* sink_;
  const Upload* upload_;
  HttpResponse response_;
  std::optional<std::uint64_t> offset_;
  std::size_t header_bytes_ = 0;
  std::uint64_t unwanted_bytes_ = 0;
  std::exception_ptr failure_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
};

std::string checked_origin(const std::string& url) {
  auto origin = origin_of(url);
  if (!origin) fail("'{}' is not an http or https URL", excerpt(url));
  return *std::move(origin);
}

CURL* new_handle() {
  CURL* curl = libcurl().easy_init();
  if (curl == nullptr) fail("libcurl cannot start; check its installation");
  return curl;
}

}  // namespace

std::string_view HttpResponse::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

std::optional<std::uint64_t> HttpResponse::number(std::string_view name) const {
  return to_number<std::uint64_t>(header(name));
}

HttpClient::HttpClient() : curl_(new_handle(), libcurl().easy_cleanup) {}

HttpResponse HttpClient::head(const HttpRequest& request, const RedirectRule& follow) {
  return send(request, follow, nullptr);
}

HttpResponse HttpClient::get(const HttpRequest& request, const BodySink& sink) {
  return send(request, {}, &sink);
}

HttpResponse HttpClient::post(const HttpRequest& request, std::string_view body,
                              std::size_t max_reply_bytes) {
  const Upload upload{body, max_reply_bytes};
  return Exchange(curl_.get(), checked_origin(request.url), nullptr, &upload).run(request);
}

HttpResponse HttpClient::send(HttpRequest request, const RedirectRule& follow, const BodySink* sink) {
  std::optional<std::string> origin = checked_origin(request.url);
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    HttpResponse response = Exchange(curl_.get(), *origin, sink).run(request);
    if (response.redirect.empty() || (follow && !follow(response))) return response;
    auto next = origin_of(response.redirect);
    if (!next) fail("{}: redirected to something that is not an http or https URL", *origin);
    if (next != origin) request.headers.erase("authorization");
    request.url = std::move(response.redirect);
    origin = std::move(next);
  }
  fail("{}: redirected more than {} times", *origin, kMaxRedirects);
}

std::optional<std::string> origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(libcurl().url(), libcurl().url_cleanup);
  if (!parsed || libcurl().url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK)
    return std::nullopt;
  const auto part = [&parsed](CURLUPart which, unsigned flags = 0) {
    char* text = nullptr;
    libcurl().url_get(parsed.get(), which, &text, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, libcurl().free);
    return ascii_lowercase(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  const std::string port = part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  return fmt::format("{}://{}{}{}", scheme, printable(part(CURLUPART_HOST)), port.empty() ? "" : ":", port);
}

}  // namespace turnout::inline base
