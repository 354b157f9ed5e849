#pragma once

#include <optional>
#include <string>

#include "inference/hub/model_files.h"

namespace turnout::inference {

// The Jinja source in chat_template.jinja or tokenizer_config.json, which are downloaded if need be. They are
// no part of the model's identity.
std::optional<std::string> chat_template(const ModelFiles& model, const ProgressCallback& progress);

}  // namespace turnout::inference
