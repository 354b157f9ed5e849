#include "turnout/router.h"

#include <utility>

#include "base/file_lock.h"
#include "routing/format/carry_over.h"
#include "routing/router/loading.h"
#include "routing/router/state.h"

namespace turnout {

using namespace routing;

Router::Router(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Router Router::load(const std::filesystem::path& file, const LoadOptions& options, const Runtime& runtime) {
  return load_router(file, options, runtime);
}

void Router::save(const std::filesystem::path& file, const SaveOptions& options) const {
  const FileLock lock(file);
  if (!options.overwrite) check_nothing_is_lost(file, state_->info, state_->examples, *state_->lineage);
  write_safetensors(file, router_contents(*this, options));
  state_->lineage->add(state_->info.version);
}

const RouterInfo& Router::info() const {
  return state_->info;
}

std::size_t Router::count_trained_on(std::span<const Example> examples) const {
  return state_->examples.count_of(examples);
}

Decision Router::route(const Request& request, const RouteOptions& options) const {
  return std::move(route_batch({&request, 1}, options)[0]);
}

std::vector<Decision> Router::route_batch(std::span<const Request> requests,
                                          const RouteOptions& options) const {
  return state_->method->route(*state_, requests, options);
}

}  // namespace turnout
