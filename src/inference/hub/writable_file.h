// Writing to a cache that other processes share. `variable` is the one that moves that cache, for messages.
#pragma once

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "base/file.h"

namespace turnout::inference {

[[noreturn]] void fail_to_write(const std::filesystem::path& path, const char* variable, int error = errno);

void make_folder_of(const std::filesystem::path& file, const char* variable);

// Fails unless the disk of `folder`, which need not exist yet, has room for a download.
void check_room(const std::filesystem::path& folder, std::uint64_t bytes, const char* variable);

// A file that is created if need be, and never truncated.
class WritableFile {
 public:
  WritableFile(const std::filesystem::path& path, const char* variable);

  // Holds the lock until the file is closed. Where there are no locks, it goes on without one.
  void lock(const std::function<void()>& while_waiting) const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  void sync() const;

 private:
  std::filesystem::path path_;
  const char* variable_;
  FileDescriptor file_;
};

}  // namespace turnout::inference
