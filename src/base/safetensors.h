// The container of model weights, router files and the cache of packed weights.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "turnout/error.h"

namespace turnout::inline base {

struct Safetensors {
  std::map<std::string, std::string, std::less<>> metadata;
  TensorMap tensors;
};

// A file that could be read but is not a whole safetensors file. The caller knows the remedy, and adds it.
class DamagedFile : public Error {
 public:
  using Error::Error;
};

enum class Access {
  kMap,   // reads only the header; see keep_mapped() for tensors that are used for long
  kCopy,  // reads all of it into memory, which its tensors share
};

// Every tensor is checked to lie inside the file. At most `threads` copy a large file; 0 means usable_cpus().
Safetensors read_safetensors(const std::filesystem::path& path, Access access = Access::kMap,
                             int threads = 1);

// These serve to read part of a remote file. The functions throw a DamagedFile without a file name.
struct TensorPlace {
  std::string name;
  std::string dtype;
  Shape shape;
  std::uint64_t begin = 0;  // in the file
  std::uint64_t end = 0;
};
inline constexpr std::size_t kSafetensorsStartBytes = 9;
// `start` holds the first kSafetensorsStartBytes of the file, or all of a shorter one.
std::uint64_t safetensors_header_end(std::string_view start, std::uint64_t file_bytes);
// `start` holds the file at least to the end of its header.
std::vector<TensorPlace> tensor_places(std::string_view start, std::uint64_t file_bytes);

// Reads a file that arrives in parts, and never holds it twice. A tensor that `known` has, under that name
// and with the same bytes, is shared instead of copied. It throws a DamagedFile without a file name.
class SafetensorsAssembler {
 public:
  SafetensorsAssembler(std::optional<std::uint64_t> file_bytes, TensorMap known);

  void add(std::string_view bytes);
  Safetensors finish() &&;

 private:
  struct Part {
    TensorPlace place;
    const Tensor* same = nullptr;  // the known tensor that it has matched so far
    std::shared_ptr<char> copy{};
  };

  void read_header();
  void fill(std::string_view bytes);

  std::optional<std::uint64_t> file_bytes_;
  TensorMap known_;
  std::string start_;           // the bytes received, until the header is whole
  std::uint64_t position_ = 0;  // in the file, once the header has been read
  Safetensors contents_;
  std::vector<Part> parts_;
};

// A file's bytes, without a copy of its tensors. The data starts at a multiple of 64 bytes, widest element
// types first.
struct SafetensorsLayout {
  explicit SafetensorsLayout(const Safetensors& contents);  // `contents` must outlive the layout
  SafetensorsLayout(const SafetensorsLayout&) = delete;
  SafetensorsLayout& operator=(const SafetensorsLayout&) = delete;

  std::string start;
  std::vector<std::string_view> pieces;  // the whole file, in order
};

// Replaces `path` in one step.
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

// A hash of all the tensors, and of all the metadata but the entry "checksum". docs/architecture.md defines
// it.
std::string content_checksum(const Safetensors& contents);

}  // namespace turnout::inline base
