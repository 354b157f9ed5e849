#include "engine/packed_cache.h"

#include <fmt/core.h>

#include "base/cache_dir.h"
#include "base/hash.h"
#include "base/safetensors.h"
#include "kernels/packing.h"

namespace turnout::engine {
namespace {

// Ties a file to its place, so that one copied from another layer or model is not used.
std::string place_of(const std::filesystem::path& file) {
  return file.parent_path().filename() / file.filename();
}

}  // namespace

PackedCache::PackedCache(const ModelIdentity& model) {
  std::string hashes;
  for (const auto& [file, hash] : model.sha256) hashes += hash;
  folder_ = turnout_cache_dir() / "packed" /
            fmt::format("{}-q{}-l{}", sha256_hex({hashes}).substr(0, 32), kernels::kQuantisationVersion,
                        kernels::kLayoutVersion);
}

std::filesystem::path PackedCache::file_of(int layer) const {
  return folder_ / fmt::format("layer-{}.safetensors", layer);
}

std::optional<TensorMap> PackedCache::load(int layer) const {
  try {
    Safetensors file = read_safetensors(file_of(layer));
    if (file.metadata["place"] != place_of(file_of(layer))) return std::nullopt;
    if (file.metadata["checksum"] != content_checksum(file)) return std::nullopt;
    return std::move(file.tensors);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void PackedCache::store(int layer, const TensorMap& tensors) const {
  Safetensors file{{{"place", place_of(file_of(layer))}}, tensors};
  file.metadata["checksum"] = content_checksum(file);
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  try {
    write_safetensors(file_of(layer), file);
  } catch (const Error&) {
    return;  // a read-only or full cache only makes the next start slower
  }
}

}  // namespace turnout::engine
