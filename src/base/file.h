#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace turnout::inline base {

// A whole regular file, read into memory.
class CopiedFile {
 public:
  // Shares a large file among at most that many threads; 0 means usable_cpus().
  CopiedFile(const std::filesystem::path& path, int threads);

  std::string_view bytes() const { return {memory_.get(), size_}; }

 private:
  std::shared_ptr<char> memory_;
  std::size_t size_ = 0;
};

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
  int descriptor_ = -1;
  bool in_place_ = false;
};

// What errno says, in lower case.
std::string system_error_text();

}  // namespace turnout::inline base
