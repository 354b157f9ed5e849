#include "turnout/router.h"

#include <algorithm>
#include <iterator>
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
  if (std::ranges::none_of(requests, [](const Request& request) { return request.routes.has_value(); }))
    return state_->method->route(*state_, requests, options);
  std::vector<Decision> decisions;
  // Each run of requests with the same routes is a batch.
  while (!requests.empty()) {
    const auto& routes = requests[0].routes;
    const auto end = std::ranges::find_if(
        requests, [&](const Request& other) { return &other.routes != &routes && other.routes != routes; });
    const std::span<const Request> run(requests.begin(), end);
    std::ranges::move(routes ? route_among_own(*state_, *routes, run, options)
                             : state_->method->route(*state_, run, options),
                      std::back_inserter(decisions));
    requests = requests.subspan(run.size());
  }
  return decisions;
}

}  // namespace turnout
