#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace turnout::inline base {
namespace {

thread_local const FileLock* innermost = nullptr;

// A signal that has a handler, as any has in Python, must not end the wait without the lock.
bool wait_for_lock(int descriptor) {
  while (flock(descriptor, LOCK_EX) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path) : path_(path), outer_(std::exchange(innermost, this)) {
  for (const FileLock* lock = outer_; lock != nullptr; lock = lock->outer_) {
    if (lock->path_ == path && lock->descriptor_ >= 0) return;
  }
  // Whoever held the lock has put another file there, which is the one to lock now.
  while ((descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) >= 0) {
    struct stat held{};
    struct stat named{};
    if (!wait_for_lock(descriptor_) || fstat(descriptor_, &held) != 0 || stat(path.c_str(), &named) != 0 ||
        held.st_ino == named.st_ino)
      return;
    close(descriptor_);
  }
}

FileLock::~FileLock() {
  innermost = outer_;
  if (descriptor_ < 0) return;
  flock(descriptor_, LOCK_UN);  // closing would leave it to a child that was forked meanwhile
  close(descriptor_);
}

}  // namespace turnout::inline base
