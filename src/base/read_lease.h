#pragma once

#include <filesystem>
#include <functional>

#include "base/file.h"

namespace turnout::inline base {

// While a lease is held, the kernel makes whoever opens its file for writing, or truncates it, wait until
// `before_write` has run on a thread of ours. The lease then ends. A forked child holds none of its parent's.
//
// Only the file's owner and root get one, on a local file system, while nobody has the file open for writing.
class ReadLease {
 public:
  // `file` was opened from `path`. `before_write` must not throw, or take or end a lease.
  ReadLease(const std::filesystem::path& path, const RegularFile& file, std::function<void()> before_write);
  // Waits for `before_write` if that is running.
  ~ReadLease();
  ReadLease(const ReadLease&) = delete;
  ReadLease& operator=(const ReadLease&) = delete;

  bool was_granted() const { return was_granted_; }

 private:
  bool was_granted_ = false;
};

}  // namespace turnout::inline base
