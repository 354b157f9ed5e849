#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "inference/backbone/backbone.h"
#include "inference/hub/model_files.h"
#include "inference/model/backbone_record.h"

namespace turnout::inference {

// The ids before and after one user message, up to the point where the model would start its answer.
struct ChatFrame {
  std::vector<TokenId> prefix, suffix;
};

// How a model lays out a chat: its Jinja template, or the frame itself if an external engine gives that.
struct ChatFormat {
  std::optional<std::string> jinja{};
  std::optional<ChatFrame> frame{};
};

// The weights of a layer's projections. The token embeddings stay in their file, and take next to no memory.
std::size_t weights_per_layer(const ModelShape& shape);

// What runs one model, and the factory of its backbones. cpu_backend.cpp is our engine, and
// external_backend.cpp adapts llama.cpp or a caller's ExternalBackbone.
class Backend {
 public:
  virtual ~Backend() = default;

  // Downloads the weights if need be, after refusing what would not fit in memory. An external engine has
  // loaded its own, and ignores `extent`. The backbone may use `pool` and this back end while it lives.
  virtual std::unique_ptr<const Backbone> make_backbone(const Extent& extent, ThreadPool& pool,
                                                        const ProgressCallback& progress) = 0;
  // Fails if make_backbone() would need more than `limit` bytes for the weights.
  virtual void check_memory(const Extent& /*extent*/, std::uint64_t /*limit*/) const {}

  // `precision` is that of our engine, and says nothing of another.
  virtual BackboneRecord record(Precision precision) const = 0;
  // Downloads the template if need be.
  virtual ChatFormat chat_format(const ProgressCallback& progress) const = 0;

  // With an external engine these hold nothing but the model's id.
  virtual const ModelFiles& files() const = 0;
  // Returns null on our own engine.
  virtual const ExternalBackbone* external() const { return nullptr; }
};

}  // namespace turnout::inference
