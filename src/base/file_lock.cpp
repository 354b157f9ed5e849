#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace turnout {
namespace {

thread_local const FileLock* innermost = nullptr;

}  // namespace

FileLock::FileLock(const std::filesystem::path& path) : path_(path), outer_(std::exchange(innermost, this)) {
  for (const FileLock* lock = outer_; lock != nullptr; lock = lock->outer_) {
    if (lock->path_ == path && lock->descriptor_ >= 0) return;
  }
  // Whoever held the lock has put another file there, which is the one to lock now.
  while ((descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) >= 0) {
    struct stat held{};
    struct stat named{};
    if (flock(descriptor_, LOCK_EX) != 0 || fstat(descriptor_, &held) != 0 ||
        stat(path.c_str(), &named) != 0 || held.st_ino == named.st_ino)
      return;
    close(descriptor_);
  }
}

FileLock::~FileLock() {
  innermost = outer_;
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace turnout
