#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace turnout {

// A whole regular file, mapped read-only. Its bytes stay as they were if the file is overwritten or cut
// short: a lease holds the writer up while they move, at the same address, to an unnamed copy.
class MappedFile {
 public:
  // What is copied beforehand where no lease is to be had.
  enum class Keep { kAll, kOnRequest };

  explicit MappedFile(const std::filesystem::path& path, Keep keep = Keep::kAll);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }

  class Mapping;

 private:
  std::unique_ptr<Mapping> mapping_;  // none for an empty file
  std::string_view bytes_;
};

// These two are for bytes that may lie in a file mapped with kOnRequest. They do nothing for other memory, or
// under a lease, and throw if the file has changed since it was mapped.
void check_mapped(std::string_view bytes);
// Makes the bytes safe from later changes.
void keep_mapped(std::string_view bytes);

}  // namespace turnout
