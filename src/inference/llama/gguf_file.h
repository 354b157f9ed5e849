// What a GGUF file says of its projections. It is read from the file, since llama.cpp's copy of a weight may
// be repacked or on a device.
#pragma once

#include <ggml.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "turnout/activations.h"

namespace turnout::inference::llama {

// Some rows of a weight. Phi-3 stacks several projections in one.
struct Projection {
  TapSite site = TapSite::kHidden;
  std::size_t first = 0;
  std::size_t width = 0;
  std::size_t permuted_head = 0;  // the size of the heads within which the converter reordered it, if it did
  mutable float rms = 0;          // of its weights, once that has been needed
};

struct Weight {
  int layer = 0;  // from 1
  ggml_type type = GGML_TYPE_F32;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::string_view bytes;
  std::vector<float> bias;  // empty if it has none
  std::vector<Projection> projections;

  float rms_of(const Projection& projection) const;  // thread-safe
};

struct GgufFile {
  // Refuses an architecture, or a tensor in a block, that we have not checked against our own engine.
  explicit GgufFile(const std::filesystem::path& path);

  MappedFile mapping;
  std::string name;  // general.name
  std::size_t tensor_bytes = 0;
  std::optional<int> short_context;  // past this length LongRoPE uses its long factors, at every position
  std::map<std::string, Weight, std::less<>> weights;
  std::map<TapSite, std::size_t> widths;
};

}  // namespace turnout::inference::llama
