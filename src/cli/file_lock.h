#pragma once

#include <string>

namespace turnout::cli {

// Makes commands that read a file and then replace it take turns, so that none loses another's change. It
// locks nothing if there is no such file, or its file system has no locks.
class FileLock {
 public:
  explicit FileLock(const std::string& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_ = -1;
};

}  // namespace turnout::cli
