// What the two HTTP clients share.
#pragma once

#include <curl/curl.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/lazy_library.h"

namespace turnout::inline base {

struct Libcurl {
  LazyLibrary library;
  decltype(&curl_global_init) global_init = TURNOUT_FIND(library, curl_global_init);
  decltype(&curl_easy_init) easy_init = TURNOUT_FIND(library, curl_easy_init);
  decltype(&curl_easy_cleanup) easy_cleanup = TURNOUT_FIND(library, curl_easy_cleanup);
  decltype(&curl_easy_setopt) easy_setopt = TURNOUT_FIND(library, curl_easy_setopt);
  decltype(&curl_easy_perform) easy_perform = TURNOUT_FIND(library, curl_easy_perform);
  decltype(&curl_easy_getinfo) easy_getinfo = TURNOUT_FIND(library, curl_easy_getinfo);
  decltype(&curl_easy_reset) easy_reset = TURNOUT_FIND(library, curl_easy_reset);
  decltype(&curl_easy_strerror) easy_strerror = TURNOUT_FIND(library, curl_easy_strerror);
  decltype(&curl_easy_pause) easy_pause = TURNOUT_FIND(library, curl_easy_pause);
  decltype(&curl_multi_init) multi_init = TURNOUT_FIND(library, curl_multi_init);
  decltype(&curl_multi_cleanup) multi_cleanup = TURNOUT_FIND(library, curl_multi_cleanup);
  decltype(&curl_multi_setopt) multi_setopt = TURNOUT_FIND(library, curl_multi_setopt);
  decltype(&curl_multi_add_handle) multi_add_handle = TURNOUT_FIND(library, curl_multi_add_handle);
  decltype(&curl_multi_remove_handle) multi_remove_handle = TURNOUT_FIND(library, curl_multi_remove_handle);
  decltype(&curl_multi_socket_action) multi_socket_action = TURNOUT_FIND(library, curl_multi_socket_action);
  decltype(&curl_multi_info_read) multi_info_read = TURNOUT_FIND(library, curl_multi_info_read);
  decltype(&curl_slist_append) slist_append = TURNOUT_FIND(library, curl_slist_append);
  decltype(&curl_slist_free_all) slist_free_all = TURNOUT_FIND(library, curl_slist_free_all);
  decltype(&curl_url) url = TURNOUT_FIND(library, curl_url);
  decltype(&curl_url_set) url_set = TURNOUT_FIND(library, curl_url_set);
  decltype(&curl_url_get) url_get = TURNOUT_FIND(library, curl_url_get);
  decltype(&curl_url_cleanup) url_cleanup = TURNOUT_FIND(library, curl_url_cleanup);
  decltype(&curl_free) free = TURNOUT_FIND(library, curl_free);
};

// Loads and initialises libcurl at the first call.
const Libcurl& libcurl();

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;
void add_line(HeaderList& list, const std::string& line);

// Sets the URL, and the options that both clients want. A request to this machine never goes through a proxy,
// whatever the environment says.
void set_common_options(CURL* curl, const std::string& url);

// The status code of a line that starts with "HTTP/", or 0 if it has none.
int status_in(std::string_view line);
// A header line's name, in lower case, and its value.
std::optional<std::pair<std::string, std::string>> header_in(std::string_view line);

}  // namespace turnout::inline base
