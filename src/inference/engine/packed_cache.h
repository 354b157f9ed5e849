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
  // Stored in the file, so that one of another layer or model is not used, even if folders' names collide.
  std::string place_of(int layer) const;

  std::string hashes_;  // of the model's files
  std::filesystem::path folder_;
};

}  // namespace turnout::inference::engine
