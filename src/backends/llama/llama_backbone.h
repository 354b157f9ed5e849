#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "turnout/activations.h"

namespace turnout::llama {

struct OpenedModel {
  std::shared_ptr<const ExternalBackbone> backbone;
  std::string name;  // what the file calls it, if anything
};

// A GGUF file on llama.cpp, with as many layers on a GPU as TURNOUT_GPU_LAYERS says. It reads one prompt at a
// time, on `threads` threads (0: all).
OpenedModel open(std::string_view file, int threads);

}  // namespace turnout::llama
