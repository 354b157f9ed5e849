#pragma once

#include <set>
#include <string>

#include "inference/hub/model_files.h"
#include "inference/hub/model_source.h"

namespace turnout::inference {

// Whether every weights file is on the disk, whole or in part.
bool has_weights(const ModelSource& source);

// Returns model.safetensors, or the shards that the index names.
std::set<std::string> weights_names(ModelSource& source);

// Sees a file's SHA-256, before the file is downloaded if the hub tells it, and throws to refuse it.
using HashCheck = std::function<void(const std::string& name, const std::string& sha256)>;

// Returns the tensors of those files. Of a large model that is not cached, it fetches only the wanted ones.
TensorMap fetch_tensors(ModelSource& source, const std::set<std::string>& names, const LayerOfTensor& wanted,
                        const HashCheck& check, const ProgressCallback& progress);

}  // namespace turnout::inference
