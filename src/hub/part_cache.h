// The parts of large weights files. They fail the hub's hash, so they stay out of its cache and go in ours:
//
//   parts/models--OWNER--NAME/COMMIT/FILE        the hash and the size that the hub gave for the file
//   parts/models--OWNER--NAME/HASH/BEGIN-END     a range of its bytes, after a checksum for each step of them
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
#include "hub/hub_client.h"
#include "hub/model_files.h"

namespace turnout {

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

// One weights file in that cache. Where a method says no, the server ignores ranges or the cache is
// read-only, and the caller must download the whole file.
class PartialFile {
 public:
  // `hub` is called only if something is missing.
  PartialFile(const PartCache& cache, RemoteFile file, std::function<HubClient&()> hub);

  // Fetches the header, and checks what the cache holds of the wanted tensors.
  bool plan(const LayerOfTensor& wanted);
  std::uint64_t missing_bytes() const;
  // Downloads those bytes, and maps the wanted tensors.
  std::optional<TensorMap> fetch(const ProgressCallback& progress);

 private:
  // Neighbouring tensors of one layer, so that a later call with more layers finds the same pieces.
  struct Piece {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::vector<TensorPlace> tensors{};
    std::set<std::uint64_t> sound_steps{};  // where those start that are in the cache, undamaged

    std::uint64_t missing_bytes() const;
  };
  using Report = std::function<void(std::uint64_t missing_bytes)>;

  std::filesystem::path path_of(const Piece& piece) const;
  std::uint64_t checksum(std::uint64_t start, std::string_view step) const;
  void find_sound_steps(Piece& piece) const;
  bool complete(Piece& piece, const Report& report);
  Tensor mapped(const Piece& piece) const;
  std::optional<Tensor> first_bytes(std::uint64_t count);
  HubClient& checked_hub();

  std::filesystem::path cache_;
  RemoteFile file_;
  std::function<HubClient&()> hub_;
  bool hub_checked_ = false;
  std::vector<Piece> pieces_;
};

}  // namespace turnout
