#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/net/http_client.h"
#include "inference/hub/hub_environment.h"

namespace turnout::inference {

// A file as the hub describes it. `commit` and `blob` have been checked, and are safe in a path.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string blob;
  std::uint64_t size = 0;

  bool operator==(const RemoteFile&) const = default;
};

// Requests about one repository, repeated with back-off while that may help.
class HubClient {
 public:
  explicit HubClient(std::string repo);

  // Returns nothing if the revision exists but lacks the file.
  std::optional<RemoteFile> describe(const std::string& revision, const std::string& name);

  // Delivers the file from `first_byte` on. Bytes may come again, but never with a gap or past its size.
  void download(const RemoteFile& file, std::uint64_t first_byte, const HttpClient::BodySink& sink);

  // Returns `size` bytes from `first_byte` on, or nothing if the server does not send just those. `report` is
  // told how many have come.
  std::optional<std::string> download_range(const RemoteFile& file, std::uint64_t first_byte,
                                            std::uint64_t size,
                                            const std::function<void(std::uint64_t)>& report);

 private:
  HttpRequest request_for(std::string_view revision, std::string_view name) const;
  // `attempt` may set its argument to say that it got further than any before it.
  HttpResponse with_retries(const std::function<HttpResponse(bool& advanced)>& attempt);
  RemoteFile read_metadata(const HttpResponse& response, const std::string& revision,
                           const std::string& name) const;
  [[noreturn]] void fail_with_status(const HttpResponse& response, std::string_view revision,
                                     std::string_view name) const;

  std::string repo_;
  HubAccess access_;
  std::string origin_;
  HttpClient http_;
  bool reached_ = false;      // the hub has answered
  std::string known_commit_;  // a commit that the hub is known to have
};

}  // namespace turnout::inference
