#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "turnout/error.h"

namespace turnout::inline base {

// Names are in lower case.
using HttpHeaders = std::map<std::string, std::string, std::less<>>;

struct HttpRequest {
  std::string url;               // http or https
  HttpHeaders headers{};         // "authorization" is dropped once a redirect leaves the URL's origin
  std::uint64_t first_byte = 0;  // if not 0, asks for the body from there on
  std::chrono::seconds connect_timeout{5};
  std::chrono::seconds stall_timeout{10};  // how long the server may send nothing; 0: no limit
  std::chrono::milliseconds timeout{0};    // for all of one exchange; 0: no limit
};

struct HttpResponse {
  std::string url;  // that answered, after redirects
  int status = 0;
  HttpHeaders headers;
  std::string redirect;  // the absolute URL that it points to, if it is a redirect
  std::string body;      // of a POST, whatever the status

  bool ok() const { return status >= 200 && status < 300; }
  std::string_view header(std::string_view name) const;  // empty if absent
  std::optional<std::uint64_t> number(std::string_view name) const;
};

// No whole answer came, and trying again may help. The caller knows the remedy, and adds it.
class NetworkError : public Error {
 public:
  NetworkError(const std::string& message, bool cut_off) : Error(message), cut_off_(cut_off) {}

  // Whether a connection broke, as opposed to a server that could not be reached or fell silent.
  bool cut_off() const { return cut_off_; }

 private:
  bool cut_off_;
};

// A blocking client that keeps its connections open. One thread at a time.
//
// It follows the environment: http_proxy, https_proxy, all_proxy and no_proxy; and for certificates
// SSL_CERT_DIR and the first of SSL_CERT_FILE, REQUESTS_CA_BUNDLE and CURL_CA_BUNDLE.
// Any status is returned, not thrown. What a callback throws ends the request and reaches the caller.
class HttpClient {
 public:
  using RedirectRule = std::function<bool(const HttpResponse&)>;
  // `offset` is where `bytes` lie in the whole body: a server that ignores `first_byte` starts at 0.
  using BodySink = std::function<void(std::uint64_t offset, std::string_view bytes)>;

  HttpClient();

  // Follows the redirects that `follow` accepts; by default, all.
  HttpResponse head(const HttpRequest& request, const RedirectRule& follow = {});

  // Follows redirects. Only the body of a successful response goes to `sink`.
  HttpResponse get(const HttpRequest& request, const BodySink& sink);

  // Follows no redirect, so that the headers and the body reach the URL given and no other. Throws if the
  // response's body is over `max_reply_bytes`.
  HttpResponse post(const HttpRequest& request, std::string_view body, std::size_t max_reply_bytes);

 private:
  HttpResponse send(HttpRequest request, const RedirectRule& follow, const BodySink* sink);

  std::unique_ptr<void, void (*)(void*)> curl_;
};

// "https://host:8443", without a default port; nothing unless `url` is a valid http or https URL.
// Messages show this in place of a URL, which may hold a password or a signature.
std::optional<std::string> origin_of(const std::string& url);

}  // namespace turnout::inline base
