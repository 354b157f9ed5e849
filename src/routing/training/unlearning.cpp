#include "routing/training/unlearning.h"

#include <numeric>
#include <set>

#include "routing/format/route_details.h"
#include "routing/router/state.h"
#include "turnout/learning.h"

namespace turnout::routing {
namespace {

// A route that would be left with nothing is known by its name from then on.
Lesson removal_of(const Router::State& state, const std::vector<std::size_t>& rows) {
  const ExampleStore& store = state.examples;
  Lesson lesson{.time = 0};
  std::vector<std::int32_t> labels = store.routes();
  for (const std::size_t row : rows) {
    labels[row] = -1;
    if (store.origin(row) == Origin::kExample) {
      lesson.remove_ids.push_back(store.identity(row).id);
    } else if (store.has_texts()) {
      lesson.remove_examples.push_back(store.request(row));
    }
  }
  const std::set<std::int32_t> left(labels.begin(), labels.end());
  for (std::int32_t route = 0; route < std::ssize(state.info.routes); ++route) {
    const std::string& name = state.info.routes[route];
    if (!left.contains(route)) lesson.routes.push_back({name, spelled_out(name)});
  }
  return lesson;
}

}  // namespace

Router without_rows(const Router& router, const std::vector<std::size_t>& rows) {
  if (rows.empty()) return router;
  const Router::State& state = Router::State::of(router);
  if (state.keeps_rows()) return turnout::learn(router, removal_of(state, rows));

  std::vector<std::size_t> same_routes(state.info.routes.size());
  std::iota(same_routes.begin(), same_routes.end(), 0);
  return Router::State::to_router(
      state.method->with_examples(state, state.examples.updated({same_routes, same_routes, rows}, {})));
}

}  // namespace turnout::routing
