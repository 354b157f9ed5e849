#include "router/loaded_model.h"

#include "base/memory_limit.h"

namespace turnout {

void LoadedModel::start_engine(const engine::Extent& extent, const ProgressCallback& progress) {
  model.check_memory(extent.layers, extent.precision, memory_limit());
  model.fetch_layers(extent.layers, progress);
  if (model.files.origin) identity = model.files.identity;
  engine.reset();
  engine = std::make_unique<engine::Engine>(model.files, model.config, extent, pool, progress);
}

}  // namespace turnout
