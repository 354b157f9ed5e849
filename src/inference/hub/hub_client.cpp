#include "inference/hub/hub_client.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/hub/model_name.h"

namespace turnout::inference {
namespace {

constexpr int kMaxAttempts = 5;
constexpr std::chrono::milliseconds kFirstBackOff{250};
constexpr std::uint64_t kMaxRetryAfterSeconds = 30;

enum Status {
  kPartialContent = 206,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kRequestTimeout = 408,
  kTooManyRequests = 429,
  kServerError = 500,
};

bool is_temporary(int status) {
  return status == kRequestTimeout || status == kTooManyRequests || status >= kServerError;
}

// A large file's metadata is on the hub's redirect to its storage, not on the answer from there.
bool leads_to_metadata(const HttpResponse& redirect) {
  return redirect.header("x-repo-commit").empty() || origin_of(redirect.redirect) == origin_of(redirect.url);
}

std::string etag_of(const HttpResponse& response) {
  std::string etag(response.header("x-linked-etag"));
  if (etag.empty()) etag = response.header("etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

}  // namespace

HubClient::HubClient(std::string repo) : repo_(std::move(repo)), access_(hub_access()) {
  const auto origin = origin_of(access_.endpoint);
  if (!origin) fail("HF_ENDPOINT is not an http or https URL; correct it or unset it");
  origin_ = *origin;
}

std::optional<RemoteFile> HubClient::describe(const std::string& revision, const std::string& name) {
  HttpRequest request = request_for(revision, name);
  request.stall_timeout = access_.metadata_timeout;
  const HttpResponse response = with_retries([&](bool&) { return http_.head(request, leads_to_metadata); });
  if (response.ok() || !response.redirect.empty()) {
    RemoteFile file = read_metadata(response, revision, name);
    known_commit_ = file.commit;
    return file;
  }
  // Mirrors send no error code, so another file must show that the commit exists.
  const std::string_view code = response.header("x-error-code");
  const bool unexplained = code.empty() && response.status == kNotFound;
  if (unexplained && known_commit_.empty() && name != kConfigFile) describe(revision, kConfigFile);
  if (code == "EntryNotFound" || (unexplained && revision == known_commit_)) {
    return std::nullopt;
  }
  fail_with_status(response, revision, name);
}

void HubClient::download(const RemoteFile& file, std::uint64_t first_byte, const HttpClient::BodySink& sink) {
  if (first_byte == file.size) return;
  // Every attempt starts at the hub, because the locations that it hands out expire.
  HttpRequest request = request_for(file.commit, file.name);
  request.stall_timeout = access_.download_timeout;
  std::uint64_t have = first_byte;
  const HttpResponse last = with_retries([&](bool& advanced) {
    // A connection may break after the last byte, and a range must not be empty.
    request.first_byte = std::min(have, file.size - 1);
    HttpResponse response = http_.get(request, [&](std::uint64_t offset, std::string_view bytes) {
      if (offset > have || bytes.size() > file.size - offset) {
        fail("{}: {} sent bytes that are no part of {}; try again, or check HF_ENDPOINT and any proxy", repo_,
             origin_, file.name);
      }
      sink(offset, bytes);
      advanced = advanced || offset + bytes.size() > have;
      have = std::max<std::uint64_t>(have, offset + bytes.size());
    });
    if (response.ok() && have < file.size) {
      throw NetworkError(
          fmt::format("{}: {} ended after {} of {} bytes", origin_, file.name, have, file.size), true);
    }
    return response;
  });
  if (!last.ok()) fail_with_status(last, file.commit, file.name);
}

std::optional<std::string> HubClient::download_range(const RemoteFile& file, std::uint64_t first_byte,
                                                     std::uint64_t size,
                                                     const std::function<void(std::uint64_t)>& report) {
  struct RangeIgnored : std::exception {};
  HttpRequest request = request_for(file.commit, file.name);
  request.stall_timeout = access_.download_timeout;
  std::string range;
  range.reserve(size);
  const auto attempt = [&](bool& advanced) {
    const std::uint64_t had = range.size();
    // As above, a range must not be empty.
    if (had == size) range.pop_back();
    request.headers["range"] = fmt::format("bytes={}-{}", first_byte + range.size(), first_byte + size - 1);
    HttpResponse response = http_.get(request, [&](std::uint64_t offset, std::string_view bytes) {
      if (offset != first_byte + range.size() || bytes.size() > size - range.size()) throw RangeIgnored();
      range += bytes;
      advanced = range.size() > had;
      report(range.size());
    });
    if (response.ok() && response.status != kPartialContent) throw RangeIgnored();
    if (response.ok() && !response.header("content-range").ends_with(fmt::format("/{}", file.size))) {
      throw RangeIgnored();  // it may be of another file, and only a whole one can be checked
    }
    if (response.ok() && range.size() < size) {
      throw NetworkError(fmt::format("{}: a part of {} ended early", origin_, file.name), true);
    }
    return response;
  };
  try {
    const HttpResponse last = with_retries(attempt);
    if (!last.ok()) fail_with_status(last, file.commit, file.name);
  } catch (const RangeIgnored&) {
    return std::nullopt;
  }
  return range;
}

HttpRequest HubClient::request_for(std::string_view revision, std::string_view name) const {
  std::string encoded;  // the slash is the only character of a valid revision that needs it
  for (const char c : revision) encoded += c == '/' ? "%2F" : std::string(1, c);
  HttpRequest request{.url = fmt::format("{}/{}/resolve/{}/{}", access_.endpoint, repo_, encoded, name),
                      .headers = {{"accept-encoding", "identity"}}};
  if (!access_.token.empty()) request.headers["authorization"] = "Bearer " + access_.token;
  return request;
}

HttpResponse HubClient::with_retries(const std::function<HttpResponse(bool& advanced)>& attempt) {
  for (int attempts = 1;; ++attempts) {
    std::chrono::milliseconds pause = kFirstBackOff * (1 << (attempts - 1));
    bool advanced = false;
    try {
      HttpResponse response = attempt(advanced);
      reached_ = true;
      if (!is_temporary(response.status) || attempts == kMaxAttempts) return response;
      if (const auto seconds = response.number("retry-after")) {
        if (*seconds > kMaxRetryAfterSeconds) return response;
        pause = std::chrono::seconds(*seconds);
      }
    } catch (const NetworkError& error) {
      if (advanced) {
        attempts = 0;
        continue;
      }
      // Whoever has no network should hear so at once.
      if (!reached_ && (!error.cut_off() || attempts == kMaxAttempts)) {
        fail(
            "{}: is not in the cache, and the hub cannot be reached ({}); check the network, https_proxy and "
            "HF_ENDPOINT, or name a folder that holds the model",
            repo_, error.what());
      }
      if (attempts == kMaxAttempts) {
        fail("{}: the download broke off ({}); run again to resume it", repo_, error.what());
      }
    }
    std::this_thread::sleep_for(pause);
  }
}

RemoteFile HubClient::read_metadata(const HttpResponse& response, const std::string& revision,
                                    const std::string& name) const {
  const auto refuse = [&](std::string_view what) {
    fail("{}: {} gave no valid {} for {}; check that HF_ENDPOINT is a model hub, and any proxy", repo_,
         origin_, what, name);
  };
  const std::string commit(response.header("x-repo-commit"));
  if (!is_commit(commit) || (is_commit(revision) && commit != revision)) refuse("commit");
  const std::string blob = etag_of(response);
  if (!is_blob_name(blob)) refuse("hash");
  auto size = response.number("x-linked-size");
  if (!size && response.ok()) size = response.number("content-length");
  if (!size) refuse("size");
  return {name, commit, blob, *size};
}

void HubClient::fail_with_status(const HttpResponse& response, std::string_view revision,
                                 std::string_view name) const {
  const std::string_view code = response.header("x-error-code");
  const int status = response.status;
  const std::string server = origin_of(response.url).value_or(origin_);
  if (code == "GatedRepo") {
    fail("{0}: is gated; accept its terms at {1}/{0}, and set HF_TOKEN to a token of that account", repo_,
         origin_);
  }
  if (code == "RevisionNotFound") {
    fail("{}: has no revision '{}'; name a branch, a tag or a commit that exists", repo_, revision);
  }
  if (status == kUnauthorized && response.header("x-error-message").starts_with("Invalid credentials")) {
    fail("{}: {} rejected the token; set HF_TOKEN to a valid one", repo_, server);
  }
  // The hub does not tell a stranger whether a private repository exists.
  const bool hidden = status == kUnauthorized || status == kForbidden || status == kNotFound;
  if (code == "RepoNotFound" || (hidden && known_commit_.empty())) {
    fail("{}{}: no such model at {} (HTTP {}); check the name, set HF_TOKEN if it is private, or use {}",
         repo_, code.empty() && revision != "main" ? fmt::format("@{}", revision) : "", origin_, status,
         kAliasList);
  }
  const std::string_view reason = response.header("x-error-message");
  fail("{}: {} answered HTTP {} for {}{}; try again later", repo_, server, status, name,
       reason.empty() ? "" : fmt::format(" ({})", excerpt(reason, 200)));
}

}  // namespace turnout::inference
