#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "inference/hub/hub_client.h"
#include "turnout/runtime.h"

namespace turnout::inference {

// One repository in the cache of the huggingface_hub package, which other processes may be using:
//
//   models--OWNER--NAME/blobs/HASH                 a file's contents
//   models--OWNER--NAME/snapshots/COMMIT/FILE      a relative link to its blob
//   models--OWNER--NAME/refs/REVISION              a commit
//   .locks/models--OWNER--NAME/HASH.lock           held with flock() while the blob is downloaded
class RepoCache {
 public:
  explicit RepoCache(const std::string& repo);

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

  std::optional<std::string> commit_of(const std::string& revision) const;
  void record_commit(const std::string& revision, const std::string& commit) const;

  bool has_blob(const RemoteFile& file) const;
  // Fails unless the disk has room for all these files.
  void check_room(const std::map<std::string, RemoteFile>& files) const;
  // Puts the file in its snapshot, downloading whatever part of its blob is not there yet.
  void add(const RemoteFile& file, HubClient& hub, const ProgressCallback& progress) const;

 private:
  std::string repo_;
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

// Gives "models--OWNER--NAME".
std::string cache_name_of(const std::string& repo);

// The blob that a file of a snapshot links to, or nothing for any other file.
std::optional<std::filesystem::path> blob_of(const std::filesystem::path& file);

}  // namespace turnout::inference
