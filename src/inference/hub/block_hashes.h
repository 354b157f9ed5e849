#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "inference/hub/hub_client.h"

namespace turnout::inference {

// Verifies parts of a file. The hub gives only the hash of the whole, so one scan reads the whole in order
// and records the hash of each block. If the whole then matches, so do the blocks.
class BlockHashes {
 public:
  static constexpr std::uint64_t kBlockBytes = 1 << 20;

  // Starts with no scan; see load() and begin().
  BlockHashes(std::filesystem::path path, RemoteFile file);

  // Resumes the saved scan, unless it is missing or damaged.
  void load();
  void save() const;

  bool has_begun() const { return !header_.empty(); }
  // Distinguishes this scan from any other of the same file, which may have seen other bytes.
  const std::string& id() const { return id_; }
  const std::string& header() const { return header_; }
  std::uint64_t bytes_read() const { return bytes_read_; }
  bool is_verified() const { return is_verified_; }

  // Starts over with the file's first bytes, which are kept.
  void begin(std::string header);
  void add(std::string_view next_bytes);
  // Call it after the last byte. Returns whether the bytes have the file's hash.
  bool verify();

  // Whether these whole blocks, of which the file's last may be short, are the file's from `offset` on.
  bool match(std::uint64_t offset, std::string_view blocks) const;

 private:
  std::filesystem::path path_;
  RemoteFile file_;
  std::string id_;
  std::string header_;
  std::uint64_t bytes_read_ = 0;
  Sha256 whole_;
  Sha256 block_;
  std::string hashes_;  // of the finished blocks, one after another
  bool is_verified_ = false;
};

}  // namespace turnout::inference
