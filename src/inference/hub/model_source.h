#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "inference/hub/hub_client.h"
#include "inference/hub/model_name.h"
#include "inference/hub/repo_cache.h"
#include "turnout/runtime.h"

namespace turnout::inference {

// The folder of a model's files: the user's own, or a snapshot in the cache that is filled on demand.
class ModelSource {
 public:
  using IsWhole = std::function<bool(const ModelSource&)>;

  // A cached snapshot that `is_whole` accepts is used as it is. Otherwise the hub resolves the revision.
  ModelSource(ModelName name, ProgressCallback progress, const IsWhole& is_whole);
  // Returns to a model that was opened, without a request.
  ModelSource(ModelOrigin origin, ProgressCallback progress);

  const ModelOrigin& origin() const { return origin_; }
  const std::filesystem::path& folder() const { return folder_; }
  std::string id() const { return cache_ ? origin_.name.repo : folder_.string(); }
  const std::string& commit() const { return origin_.commit; }

  // Whether the file is in the folder now.
  bool has(const std::string& file) const;
  // What the hub says of the file. Nothing if it lacks it, or if the model is a folder.
  std::optional<RemoteFile> describe(const std::string& file);
  // Whether the file is in the folder, after downloading it if that is needed and the hub has it.
  bool fetch(const std::string& file);
  // Fetches the file or fails.
  void require(const std::string& file);
  [[noreturn]] void fail_for_lack_of(const std::string& file) const;
  void check_room(const std::map<std::string, RemoteFile>& files) const;

  // Fails if downloading is forbidden, saying that `wanted` is not in `cache`.
  HubClient& hub(const std::string& wanted, const std::filesystem::path& cache);

  // The contents of a small file that is there.
  std::string read_text(const std::string& file) const;
  // The SHA-256 of a file that is there. Fails if it is a blob that does not match its name.
  std::string checked_sha256(const std::string& file) const;
  // What the user should do about a damaged file.
  std::string remedy(const std::string& file) const;

  // Points the revision at this commit. It comes last, so that a failure leaves an older snapshot in use.
  void record_commit() const;

 private:
  ModelOrigin origin_;
  ProgressCallback progress_;
  std::filesystem::path folder_;
  std::optional<RepoCache> cache_;
  std::map<std::string, std::optional<RemoteFile>> described_;
  std::optional<HubClient> hub_;  // made on first use: starting libcurl takes milliseconds
};

}  // namespace turnout::inference
