#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "base/fail.h"
#include "base/file.h"

namespace turnout::inline base {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".turnout-";
constexpr std::string_view kSuffix = ".tmp";
constexpr std::size_t kRandomDigits = 16;

fs::path folder_of(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

fs::path temporary_name_beside(const fs::path& file) {
  std::random_device random;
  return folder_of(file) / fmt::format("{}{:08x}{:08x}{}", kPrefix, random(), random(), kSuffix);
}

bool is_temporary_name(std::string_view name) {
  return name.starts_with(kPrefix) && name.ends_with(kSuffix) &&
         name.find_first_not_of("0123456789abcdef", kPrefix.size()) == kPrefix.size() + kRandomDigits;
}

// A writer locks its file before the first byte, so one that has bytes and no lock was left by a process that
// was killed: just before its rename, or on a file system that has no unnamed files.
void remove_abandoned_files(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!is_temporary_name(entry->path().filename().native())) continue;
    const FileDescriptor file(open(entry->path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
    if (lseek(file.get(), 0, SEEK_END) > 0 && flock(file.get(), LOCK_SH | LOCK_NB) == 0)
      unlink(entry->path().c_str());
  }
}

std::string path_of(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

bool give_name(int descriptor, const fs::path& name) {
  return linkat(AT_FDCWD, path_of(descriptor).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

// The same people may read and write the new file. Where its group cannot be kept, no other gains that right.
void copy_access(const struct stat& from, int descriptor) {
  const bool same_group = fchown(descriptor, from.st_uid, from.st_gid) == 0 ||
                          fchown(descriptor, static_cast<uid_t>(-1), from.st_gid) == 0;
  const mode_t max_group_access = same_group ? S_IRWXG : (from.st_mode & S_IRWXO) << 3;
  fchmod(descriptor, from.st_mode & (S_IRWXU | max_group_access | S_IRWXO));
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  struct stat existing{};
  const bool replaces = stat(path.c_str(), &existing) == 0;
  if (replaces && !S_ISREG(existing.st_mode)) {
    fail("{}: cannot write: it is not a regular file; name a file", path.string());
  }
  in_place_ = replaces && existing.st_nlink == 0 && path.native().starts_with("/proc/self/fd/");
  if (in_place_) {
    file_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
    if (!file_) fail_to_write();
    return;
  }
  std::error_code ignored;
  if (replaces && fs::is_symlink(path, ignored)) path_ = fs::canonical(path, ignored);

  remove_abandoned_files(folder_of(path_));
  const mode_t mode = replaces ? 0600 : 0666;
  file_ = unnamed_file(folder_of(path_), mode);
  // Without /proc, an unnamed file could never be given its name.
  if (!file_ || !fs::exists(path_of(file_.get()), ignored)) {
    temporary_ = temporary_name_beside(path_);
    file_ = FileDescriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_) fail_to_write();
  }
  flock(file_.get(), LOCK_EX | LOCK_NB);
  if (replaces) copy_access(existing, file_.get());
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) fail_to_write();
}

void AtomicFile::commit() {
  if (in_place_) return;
  if (fsync(file_.get()) != 0) fail_to_write();
  // A link cannot replace a file, so it takes a name and a rename to do that.
  if (temporary_.empty() && !give_name(file_.get(), path_)) {
    if (errno != EEXIST) fail_to_write();
    temporary_ = temporary_name_beside(path_);
    if (!give_name(file_.get(), temporary_)) fail_to_write();
  }
  if (!temporary_.empty() && rename(temporary_.c_str(), path_.c_str()) != 0) fail_to_write();
  temporary_.clear();
  // Others may now want to lock the file or to lease it. Closing alone would leave the lock to a forked
  // child.
  flock(file_.get(), LOCK_UN);
  file_ = FileDescriptor();
  // Makes the name durable. Some file systems cannot, and the file is whole either way.
  if (const FileDescriptor folder(open(folder_of(path_).c_str(), O_RDONLY | O_CLOEXEC)); folder)
    fsync(folder.get());
}

void AtomicFile::fail_to_write() const {
  const std::string cause = system_error_text();
  fail("{}: cannot write: {}; check that its folder exists, is writable and has room", path_.string(), cause);
}

}  // namespace turnout::inline base
