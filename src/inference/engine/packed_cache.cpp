#include "inference/engine/packed_cache.h"

#include <fmt/core.h>

#include "base/cache_dir.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "base/safetensors.h"
#include "inference/kernels/packing.h"

namespace turnout::inference::engine {

PackedCache::PackedCache(const ModelIdentity& model) {
  for (const auto& [file, hash] : model.sha256) hashes_ += hash;
  folder_ = turnout_cache_dir() / "packed" /
            fmt::format("{:016x}-q{}-l{}", fast_hash(hashes_), kernels::kQuantisationVersion,
                        kernels::kLayoutVersion);
}

std::string PackedCache::tag_of(int layer) const {
  // A file that does not say "verified" may have been packed from an unchecked partial download.
  return fmt::format("{} {} {} verified", hashes_, folder_.filename().string(), layer);
}

std::filesystem::path PackedCache::file_of(int layer) const {
  return folder_ / fmt::format("layer-{}.safetensors", layer);
}

std::optional<TensorMap> PackedCache::load(int layer) const {
  try {
    Safetensors file = read_safetensors(file_of(layer));
    if (file.metadata["place"] != tag_of(layer)) return std::nullopt;
    for (auto& [name, tensor] : file.tensors) tensor = read_mapped(tensor);
    if (file.metadata["checksum"] != content_checksum(file)) return std::nullopt;
    return std::move(file.tensors);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void PackedCache::store(int layer, const TensorMap& tensors) const {
  Safetensors file{{{"place", tag_of(layer)}}, tensors};
  file.metadata["checksum"] = content_checksum(file);
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  try {
    write_safetensors(file_of(layer), file);
  } catch (const Error&) {
    return;  // a read-only or full cache only makes the next start slower
  }
}

}  // namespace turnout::inference::engine
