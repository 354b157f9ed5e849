#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace turnout {

// A whole regular file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

// A whole regular file, read into memory. Unlike a mapping, it is safe from whatever happens to the file.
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

// Writes beside `path` under a temporary name, and renames on commit(). Without a commit, `path` is
// untouched. A file that is replaced keeps its permissions, and a symbolic link keeps pointing at it.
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
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

// What errno says, in lower case.
std::string system_error_text();

}  // namespace turnout
