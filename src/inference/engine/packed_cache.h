#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/tensor.h"
#include "inference/hub/model_files.h"

namespace turnout::inference::engine {

// One model's int8 weights, a file a layer, so that a second start is a memory map. Failing to read or write
// is never an error: the weights are packed again.
class PackedCache {
 public:
  explicit PackedCache(const ModelIdentity& model);

  std::optional<TensorMap> load(int layer) const;
  void store(int layer, const TensorMap& tensors) const;

 private:
  std::filesystem::path file_of(int layer) const;
  // The tag is stored in the file, so that another layer's or model's is never used, even if names collide.
  std::string tag_of(int layer) const;

  std::string hashes_;  // of the model's files
  std::filesystem::path folder_;
};

}  // namespace turnout::inference::engine
