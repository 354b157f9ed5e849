#include "hub/repo_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <functional>
#include <thread>

#include "base/fail.h"
#include "base/file.h"
#include "hub/file_hash.h"
#include "hub/model_name.h"

namespace turnout {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kLockPollTime{50};
constexpr mode_t kLockMode = 0664;  // so that a group can share the cache
constexpr mode_t kBlobMode = 0666;

using Report = std::function<void(std::uint64_t done)>;

[[noreturn]] void fail_to_write(const fs::path& path, int error = errno) {
  errno = error;
  fail("{}: cannot write: {}; make room or allow writing there, or set HF_HUB_CACHE to another folder",
       path.string(), system_error_text());
}

void make_folder_of(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) fail_to_write(file.parent_path(), error.value());
}

std::uint64_t size_or_zero(const fs::path& file) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  return error ? 0 : size;
}

bool holds(const fs::path& path, const RemoteFile& file) {
  std::error_code ignored;
  return fs::file_size(path, ignored) == file.size && hash_file(path, hash_kind_of(file.blob)) == file.blob;
}

// A file that is created if need be, and never truncated.
class WritableFile {
 public:
  WritableFile(const fs::path& path, mode_t mode) : path_(path) {
    make_folder_of(path);
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode);
    if (descriptor_ < 0) fail_to_write(path);
  }
  ~WritableFile() { close(descriptor_); }
  WritableFile(const WritableFile&) = delete;
  WritableFile& operator=(const WritableFile&) = delete;

  // Holds the lock until the file is closed. Where there are no locks, it goes on without one.
  void lock(const std::function<void()>& while_waiting) const {
    fchmod(descriptor_, kLockMode);
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
      while_waiting();
      std::this_thread::sleep_for(kLockPollTime);
    }
  }

  void write_at(std::uint64_t offset, std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (written < 0 && errno != EINTR) fail_to_write(path_);
      if (written <= 0) continue;
      bytes.remove_prefix(written);
      offset += written;
    }
  }

  void sync() const {
    if (fsync(descriptor_) != 0) fail_to_write(path_);
  }

 private:
  fs::path path_;
  int descriptor_ = -1;
};

// Writes at offsets and never appends, so two processes that both believe they hold the lock (some network
// file systems allow that) only write the same bytes twice.
void complete(const fs::path& partial, const RemoteFile& file, HubClient& hub, const Report& report) {
  const WritableFile out(partial, kBlobMode);
  std::uint64_t have = size_or_zero(partial);
  if (have > file.size) return;
  std::error_code unknown;
  const fs::space_info space = fs::space(partial, unknown);
  if (!unknown && space.capacity > 0 && space.available < file.size - have) {
    fail("{}: {} needs {} MB more than the disk has; make room, or set HF_HUB_CACHE to another folder",
         partial.parent_path().string(), file.name, (file.size - have - space.available) / 1'000'000 + 1);
  }
  report(have);
  hub.download(file, have, [&](std::uint64_t offset, std::string_view bytes) {
    out.write_at(offset, bytes);
    have = std::max<std::uint64_t>(have, offset + bytes.size());
    report(have);
  });
  out.sync();
}

// False if what arrived does not have the right hash.
bool download(const fs::path& blob, const fs::path& partial, const RemoteFile& file, HubClient& hub,
              const Report& report) {
  const bool resumed = size_or_zero(partial) > 0;
  complete(partial, file, hub, report);
  if (holds(partial, file)) {
    if (rename(partial.c_str(), blob.c_str()) != 0 && errno != ENOENT) fail_to_write(blob);
    return true;
  }
  if (unlink(partial.c_str()) != 0 && errno != ENOENT) fail_to_write(partial);
  // The fault may lie in the part that was there before.
  return holds(blob, file) || (resumed && download(blob, partial, file, hub, report));
}

void link_to_blob(const fs::path& link, const fs::path& blob) {
  make_folder_of(link);
  unlink(link.c_str());  // it dangles if its blob was deleted
  const fs::path target = "../../blobs" / blob.filename();
  if (symlink(target.c_str(), link.c_str()) == 0 || errno == EEXIST) return;
  // On a file system without links, the snapshot holds the file itself.
  const bool no_links = errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS;
  if (!no_links || rename(blob.c_str(), link.c_str()) != 0) fail_to_write(link);
}

}  // namespace

RepoCache::RepoCache(const std::string& repo) : repo_(repo) {
  std::string name = "models--" + repo;
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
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
  make_folder_of(ref);
  AtomicFile file(ref);
  file.write(commit);  // the Python client would take a newline for part of it
  file.commit();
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

  const WritableFile lock(locks_ / (file.blob + ".lock"), kLockMode);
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

}  // namespace turnout
