#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "turnout/llama_cpp.h"

namespace turnout::inference::llama {

struct GgufFile;

// What llama_decode() returns.
constexpr std::int32_t kNoRoom = 1;
constexpr std::int32_t kAborted = 2;

struct OpenedModel {
  std::shared_ptr<const ExternalBackbone> backbone;
  std::string name;  // what the file calls it, if anything
};

// A GGUF file on llama.cpp, with as many layers on a GPU as TURNOUT_GPU_LAYERS says. It reads one prompt at a
// time, on `threads` threads (0: all).
OpenedModel open(std::string_view file, int threads);

// Throws a UsageError unless the backbone runs on this very model.
const GgufFile& file_behind(const ExternalBackbone* backbone, const llama_model& model);

// Whether the prefill taps the model's last block. That block computes only the tokens marked as outputs.
bool reads_last_block(const Prefill& prefill, const llama_model& model);

}  // namespace turnout::inference::llama
