#pragma once

#include "inference/hub/model_files.h"

namespace turnout::inference {

// begin_model(), and all the weights.
inline ModelFiles open_model(std::string_view name, const ProgressCallback& progress = {},
                             const ConfigCheck& check = {}) {
  ModelFiles model = begin_model(name, progress, check);
  fetch_weights(model, {}, progress);
  return model;
}

}  // namespace turnout::inference
