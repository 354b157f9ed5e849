#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <span>
#include <string>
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

// The contents of a regular file.
std::string read_file(const std::filesystem::path& path);

// Writes a file that has no name until commit() puts it at `path`, so a process that is killed leaves
// nothing. Without a commit, `path` is untouched. A file that is replaced keeps its owner and permissions,
// and a symbolic link keeps pointing at it. A /proc/self/fd/N that is itself unnamed is written in place.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // its name until commit(), where files must have one
  FileDescriptor file_;
  bool in_place_ = false;
};

// What errno says, in lower case.
std::string system_error_text();

}  // namespace turnout::inline base
