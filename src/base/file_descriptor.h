#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

namespace turnout::inline base {

// Owns a file descriptor, or none.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  ~FileDescriptor();
  FileDescriptor(FileDescriptor&& other) noexcept : number_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

struct RegularFile {
  FileDescriptor descriptor;
  struct stat status;
};

// Opens a file for reading. Throws for anything but a regular file.
RegularFile open_regular_file(const std::filesystem::path& path);

// Fills `out`, or throws. `path` is for the message.
void read_at(const RegularFile& file, const std::filesystem::path& path, std::size_t offset,
             std::span<char> out);

// A new file on the disk of `folder`. It has no name, so it ends with its last descriptor and mapping,
// however the process dies. The descriptor is empty if such a file cannot be made, as on NFS.
FileDescriptor unnamed_file(const std::filesystem::path& folder, mode_t mode = 0600);

// Returns false, with errno set, if not all of the bytes could be written.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace turnout::inline base
