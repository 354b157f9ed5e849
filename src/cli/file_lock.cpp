#include "cli/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace turnout::cli {

FileLock::FileLock(const std::string& path) {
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
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace turnout::cli
