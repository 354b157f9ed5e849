#include "inference/model/loaded_model.h"

#include "base/fail.h"
#include "base/memory_limit.h"
#include "inference/backbone/outside_backbone.h"

namespace turnout::inference {

void LoadedModel::start_engine(const engine::Extent& extent, const ProgressCallback& progress) {
  if (model.outside) {
    engine = std::make_unique<OutsideBackbone>(model.outside->engine, model.config.shape);
    return;
  }
  model.check_memory(extent.layers, extent.precision, memory_limit());
  model.fetch_layers(extent.layers, progress);
  if (model.files.origin) identity = model.files.identity;
  engine.reset();
  engine = std::make_unique<engine::Engine>(model.files, model.config, extent, pool, progress);
}

const TensorMap& LoadedModel::tensors_in_use() const {
  const auto* own = dynamic_cast<const engine::Engine*>(engine.get());
  if (own == nullptr)
    fail<UsageError>("a model that another engine runs cannot be bundled; save the router without it");
  return own->tensors_in_use();
}

}  // namespace turnout::inference
