#include "router/loaded_model.h"

namespace turnout {

void LoadedModel::start_engine(const engine::Extent& extent, const ProgressCallback& progress) {
  engine.reset();
  engine = std::make_unique<engine::Engine>(model.files, model.config, extent, pool, progress);
}

}  // namespace turnout
