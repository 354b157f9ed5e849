#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "base/tensor.h"

namespace turnout::inline base {

// A whole regular file, mapped read-only. Its bytes stay as they were if the file is overwritten or cut
// short: a lease holds the writer up while they move, at the same address, to an unnamed copy.
class MappedFile {
 public:
  // What is copied beforehand if no lease is granted. With kOnRequest, no byte may be touched until it
  // has passed read_mapped() or keep_mapped(): past the end of a file that was cut, that ends the process.
  enum class Keep { kAll, kOnRequest };

  explicit MappedFile(const std::filesystem::path& path, Keep keep = Keep::kAll);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }
  // What read_mapped() gives for bytes().substr(offset, size). It must not outlive this.
  Tensor read(std::size_t offset, std::size_t size) const;

  class Mapping;

 private:
  std::unique_ptr<Mapping> mapping_;  // none for an empty file
  std::string_view bytes_;
};

// These two are for bytes that may lie in a file mapped with kOnRequest. They do nothing for other memory, or
// under a lease, and throw if the file has changed since it was mapped.
//
// For a short use, this gives the tensor itself, or a copy of it in memory.
Tensor read_mapped(Tensor tensor);
// For a long use, this protects the bytes, at their address, from later changes to the file.
void keep_mapped(std::string_view bytes);

}  // namespace turnout::inline base
