#include "inference/hub/block_hashes.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

#include "base/number.h"
#include "base/safetensors.h"

namespace turnout::inference {
namespace {

constexpr std::size_t kHashDigits = 64;

}  // namespace

BlockHashes::BlockHashes(std::filesystem::path path, RemoteFile file)
    : path_(std::move(path)), file_(std::move(file)) {}

void BlockHashes::load() {
  *this = BlockHashes(path_, file_);
  Safetensors saved;
  try {
    saved = read_safetensors(path_, Access::kCopy);
  } catch (const Error&) {
    return;
  }
  if (saved.metadata["checksum"] != content_checksum(saved) || saved.metadata["sha256"] != file_.blob) return;
  bytes_read_ = to_number<std::uint64_t>(saved.metadata["bytes_read"]).value_or(0);
  id_ = saved.metadata["id"];
  is_verified_ = saved.metadata["verified"] == "true";
  header_ = saved.tensors["header"].bytes;
  whole_ = Sha256(saved.tensors["whole"].bytes);
  block_ = Sha256(saved.tensors["block"].bytes);
  hashes_ = saved.tensors["hashes"].bytes;
}

void BlockHashes::save() const {
  Safetensors saved{{{"sha256", file_.blob},
                     {"id", id_},
                     {"bytes_read", std::to_string(bytes_read_)},
                     {"verified", is_verified_ ? "true" : "false"}},
                    {{"header", Tensor::of_text(header_)},
                     {"whole", Tensor::of_text(whole_.state())},
                     {"block", Tensor::of_text(block_.state())},
                     {"hashes", Tensor::of_text(hashes_)}}};
  saved.metadata["checksum"] = content_checksum(saved);
  write_safetensors(path_, saved);
}

void BlockHashes::begin(std::string header) {
  *this = BlockHashes(path_, file_);
  std::random_device random;
  id_ = fmt::format("{:08x}{:08x}", random(), random());
  header_ = std::move(header);
  add(header_);
}

void BlockHashes::add(std::string_view next_bytes) {
  whole_.add(next_bytes);
  while (!next_bytes.empty()) {
    const std::string_view part = next_bytes.substr(0, kBlockBytes - bytes_read_ % kBlockBytes);
    block_.add(part);
    bytes_read_ += part.size();
    next_bytes.remove_prefix(part.size());
    if (bytes_read_ % kBlockBytes == 0 || bytes_read_ == file_.size)
      hashes_ += std::exchange(block_, Sha256()).hex();
  }
}

bool BlockHashes::verify() {
  is_verified_ = whole_.hex() == file_.blob;
  return is_verified_;
}

bool BlockHashes::match(std::uint64_t offset, std::string_view blocks) const {
  std::string hashes;
  for (std::size_t at = 0; at < blocks.size(); at += kBlockBytes)
    hashes += sha256_hex({blocks.substr(at, kBlockBytes)});
  const std::size_t first = std::min<std::size_t>(offset / kBlockBytes * kHashDigits, hashes_.size());
  return is_verified_ && hashes_.compare(first, hashes.size(), hashes) == 0;
}

}  // namespace turnout::inference
