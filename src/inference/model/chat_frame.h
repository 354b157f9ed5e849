#pragma once

#include "inference/model/model.h"

namespace turnout::inference {

// The frame of the model's chat template, with its default system message and without thinking. The template
// is downloaded if need be. Throws a UsageError if there is none, or if it is of no family that we know.
ChatFrame chat_frame(const Model& model, const ProgressCallback& progress);

}  // namespace turnout::inference
