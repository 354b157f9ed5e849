// Parts of large weights files. Other programs could not use them, so they go in our cache, not the hub's:
//
//   parts/models--OWNER--NAME/COMMIT/FILE        the hash and the size that the hub gave for the file
//   parts/models--OWNER--NAME/HASH/blocks        its header, and the hashes of its blocks
//   parts/models--OWNER--NAME/HASH/BEGIN-END     a range of its bytes, after a checksum for each chunk
//   parts/models--OWNER--NAME/HASH/lock          held with flock() while ranges are downloaded
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "inference/hub/block_hashes.h"
#include "inference/hub/hub_client.h"
#include "inference/hub/model_files.h"

namespace turnout::inference {

class PartCache {
 public:
  explicit PartCache(const std::string& repo);

  const std::filesystem::path& folder() const { return folder_; }
  std::optional<RemoteFile> recorded(const std::string& commit, const std::string& name) const;
  // False if the cache cannot be written.
  bool record(const RemoteFile& file) const;
  void check_room(std::uint64_t bytes) const;

 private:
  std::filesystem::path folder_;
};

// One weights file in that cache. Where a method gives false or nothing, the server ignores ranges or the
// cache is read-only, and the caller must download the whole file.
class PartialFile {
 public:
  // `hub` is called only if something is missing.
  PartialFile(const PartCache& cache, RemoteFile file, std::function<HubClient&()> hub);

  // Fetches the header, and checks what the cache holds of the wanted tensors.
  bool plan(const LayerOfTensor& wanted);
  std::uint64_t missing_bytes() const;
  // Downloads those bytes, and the first time all the others too, to verify them. Maps the wanted tensors.
  std::optional<TensorMap> fetch(const ProgressCallback& progress);

 private:
  // A piece is neighbouring tensors of one layer, so that a later call with more layers finds the same
  // pieces.
  struct Piece {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::vector<TensorPlace> tensors{};
    std::set<std::uint64_t> cached_chunks{};  // the starts of the chunks that are in the cache, undamaged

    std::uint64_t missing_bytes() const;
  };

  bool begin_scan();
  bool download_missing(const ProgressCallback& progress);
  bool finish_scan(const ProgressCallback& progress);
  bool complete_pieces(const ProgressCallback& progress);
  void discard_all() const;
  [[noreturn]] void fail_to_match() const;

  std::filesystem::path path_of(const Piece& piece) const;
  std::uint64_t checksum(std::uint64_t start, std::string_view chunk) const;
  void find_cached_chunks();
  void store(Piece& piece, std::uint64_t start, std::string_view chunk) const;
  Tensor mapped(const Piece& piece) const;
  HubClient& checked_hub();

  std::filesystem::path cache_;
  RemoteFile file_;
  std::filesystem::path folder_;  // of this file's pieces
  std::function<HubClient&()> hub_;
  bool hub_checked_ = false;
  BlockHashes blocks_;
  std::vector<Piece> pieces_;
};

}  // namespace turnout::inference
