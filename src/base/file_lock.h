#pragma once

#include <filesystem>

namespace turnout::inline base {

// An exclusive lock for reading a file and then replacing it, so that no writer loses another's change. It
// locks nothing if there is no such file, or its file system has no locks. A thread may nest locks of one
// path.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  std::filesystem::path path_;
  const FileLock* outer_;
  int descriptor_ = -1;
};

}  // namespace turnout::inline base
