#include "base/net/libcurl.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/net/http_client.h"
#include "base/number.h"
#include "base/utf8.h"

namespace turnout::inline base {
namespace {

bool is_on_loopback(const std::string& url) {
  const std::string origin = origin_of(url).value_or("//");
  std::string host = origin.substr(origin.find("//") + 2);
  if (host.starts_with("[::1]")) return true;
  host.resize(std::min(host.find(':'), host.size()));
  in_addr address{};
  return host == "localhost" || (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

// The curl program reads these variables, but the library does not.
void trust_certificates(CURL* curl) {
  for (const char* name : {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    if (const auto file = environment(name)) {
      libcurl().easy_setopt(curl, CURLOPT_CAINFO, file->c_str());
      libcurl().easy_setopt(curl, CURLOPT_PROXY_CAINFO, file->c_str());
      break;
    }
  }
  if (const auto folder = environment("SSL_CERT_DIR"))
    libcurl().easy_setopt(curl, CURLOPT_CAPATH, folder->c_str());
}

}  // namespace

const Libcurl& libcurl() {
  static const Libcurl loaded = [] {
    Libcurl found{{"libcurl", 4, TURNOUT_LIBRARY_FOLDER, "downloads, LLM requests and the gateway"}};
    if (const CURLcode code = found.global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
      fail("libcurl cannot start: {}", found.easy_strerror(code));
    return found;
  }();
  return loaded;
}

void add_line(HeaderList& list, const std::string& line) {
  curl_slist* longer = libcurl().slist_append(list.get(), line.c_str());
  if (longer == nullptr) throw std::bad_alloc();
  if (!list) list.reset(longer);
}

void set_common_options(CURL* curl, const std::string& url) {
  libcurl().easy_setopt(curl, CURLOPT_URL, url.c_str());
  libcurl().easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  libcurl().easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
  // Otherwise a timeout still waits for a name lookup that gets no answer.
  libcurl().easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
  if (is_on_loopback(url)) libcurl().easy_setopt(curl, CURLOPT_PROXY, "");
  trust_certificates(curl);
}

int status_in(std::string_view line) {
  return to_number<int>(line.substr(line.find(' ') + 1, 3)).value_or(0);
}

std::optional<std::pair<std::string, std::string>> header_in(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  return std::pair(ascii_lowercase(line.substr(0, colon)),
                   std::string(trim(line.substr(colon + 1), " \t\r\n")));
}

}  // namespace turnout::inline base
