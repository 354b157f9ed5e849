#include "inference/hub/repo_cache.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <functional>

#include "base/fail.h"
#include "base/file.h"
#include "inference/hub/file_hash.h"
#include "inference/hub/model_name.h"
#include "inference/hub/writable_file.h"

namespace turnout::inference {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCacheVariable = "HF_HUB_CACHE";

using Report = std::function<void(std::uint64_t done)>;

std::uint64_t size_or_zero(const fs::path& file) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  return error ? 0 : size;
}

bool holds(const fs::path& path, const RemoteFile& file) {
  std::error_code ignored;
  return fs::file_size(path, ignored) == file.size && hash_file(path, hash_kind_of(file.blob)) == file.blob;
}

// Writes at offsets and never appends, so two processes that both believe they hold the lock (some network
// file systems allow that) only write the same bytes twice.
void complete(const fs::path& partial, const RemoteFile& file, HubClient& hub, const Report& report) {
  const WritableFile out(partial, kCacheVariable);
  std::uint64_t have = size_or_zero(partial);
  if (have > file.size) return;
  check_room(partial.parent_path(), file.size - have, kCacheVariable);
  report(have);
  hub.download(file, have, [&](std::uint64_t offset, std::string_view bytes) {
    out.write_at(offset, bytes);
    have = std::max<std::uint64_t>(have, offset + bytes.size());
    report(have);
  });
  out.sync();
}

// Returns false if what arrived does not have the right hash.
bool download(const fs::path& blob, const fs::path& partial, const RemoteFile& file, HubClient& hub,
              const Report& report) {
  const bool resumed = size_or_zero(partial) > 0;
  complete(partial, file, hub, report);
  if (holds(partial, file)) {
    if (rename(partial.c_str(), blob.c_str()) != 0 && errno != ENOENT) fail_to_write(blob, kCacheVariable);
    return true;
  }
  if (unlink(partial.c_str()) != 0 && errno != ENOENT) fail_to_write(partial, kCacheVariable);
  // The fault may lie in the part that was there before.
  return holds(blob, file) || (resumed && download(blob, partial, file, hub, report));
}

void link_to_blob(const fs::path& link, const fs::path& blob) {
  make_folder_of(link, kCacheVariable);
  unlink(link.c_str());  // it dangles if its blob was deleted
  const fs::path target = "../../blobs" / blob.filename();
  if (symlink(target.c_str(), link.c_str()) == 0 || errno == EEXIST) return;
  // On a file system without links, the snapshot holds the file itself.
  const bool no_links = errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS;
  if (!no_links || rename(blob.c_str(), link.c_str()) != 0) fail_to_write(link, kCacheVariable);
}

}  // namespace

std::string cache_name_of(const std::string& repo) {
  std::string name = "models--" + repo;
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  return name;
}

RepoCache::RepoCache(const std::string& repo) : repo_(repo) {
  const std::string name = cache_name_of(repo);
  const fs::path root = hub_cache_dir();
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

std::optional<std::string> RepoCache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  std::string commit;
  std::ifstream(folder_ / "refs" / revision) >> commit;
  if (!is_commit(commit)) return std::nullopt;
  return commit;
}

void RepoCache::record_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path ref = folder_ / "refs" / revision;
  make_folder_of(ref, kCacheVariable);
  AtomicFile file(ref);
  file.write(commit);  // the Python client would take a newline for part of it
  file.commit();
}

bool RepoCache::has_blob(const RemoteFile& file) const {
  return size_or_zero(folder_ / "blobs" / file.blob) == file.size;
}

void RepoCache::check_room(const std::map<std::string, RemoteFile>& files) const {
  std::uint64_t missing = 0;
  for (const auto& [name, file] : files) {
    const std::uint64_t have = std::max(size_or_zero(folder_ / "blobs" / file.blob),
                                        size_or_zero(folder_ / "blobs" / (file.blob + ".incomplete")));
    missing += file.size - std::min(have, file.size);
  }
  inference::check_room(folder_, missing, kCacheVariable);
}

void RepoCache::add(const RemoteFile& file, HubClient& hub, const ProgressCallback& progress) const {
  const fs::path blob = folder_ / "blobs" / file.blob;
  const fs::path partial = folder_ / "blobs" / (file.blob + ".incomplete");
  const std::string task = "downloading " + file.name;
  bool reported = false;
  const Report report = [&](std::uint64_t done) {
    if (!progress || done >= file.size) return;
    reported = true;
    progress({task, done, file.size, Progress::Unit::kBytes});
  };

  const WritableFile lock(locks_ / (file.blob + ".lock"), kCacheVariable);
  lock.lock([&] { report(size_or_zero(partial)); });
  // The lock's last holder may have done the work, and be reading through the link by now.
  const fs::path link = snapshot(file.commit) / file.name;
  if (std::error_code ignored; !fs::exists(link, ignored)) {
    if (!holds(blob, file) && !download(blob, partial, file, hub, report)) {
      fail("{}: the download of {} does not match its hash; try again, or check HF_ENDPOINT and any proxy",
           repo_, file.name);
    }
    link_to_blob(link, blob);
  }
  if (reported) progress({task, file.size, file.size, Progress::Unit::kBytes});
}

std::optional<fs::path> blob_of(const fs::path& file) {
  // Only one step: the blob may itself be a link into a store that names files by another hash.
  std::error_code not_a_link;
  const fs::path target = fs::read_symlink(file, not_a_link);
  if (target.parent_path().filename() != "blobs" || !is_blob_name(target.filename().string())) {
    return std::nullopt;
  }
  return (file.parent_path() / target).lexically_normal();
}

}  // namespace turnout::inference
