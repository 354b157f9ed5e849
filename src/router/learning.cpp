#include "turnout/learning.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "router/feature_stream.h"
#include "router/recipes.h"
#include "router/router_file.h"

namespace turnout {
namespace {

using Names = std::vector<std::string>;  // sorted

std::size_t place_among(const Names& names, const std::string& name) {
  const auto found = std::ranges::lower_bound(names, name);
  return found != names.end() && *found == name ? found - names.begin() : kNoRoute;
}

// Descriptions come last.
std::vector<Example> texts_of(const Lesson& lesson) {
  std::vector<Example> texts = lesson.examples;
  for (const RouteDetails& route : lesson.routes) {
    if (!route.description.empty()) texts.push_back({route.description, route.name});
  }
  for (const Example& text : texts) {
    if (!text.route)
      fail("{}: has no route, and such rows count only in training; train the router again", place_of(text));
    check_route_name(*text.route, text);
  }
  return texts;
}

struct RouteChange {
  Names routes;
  std::vector<std::size_t> former;  // for each of `routes`, its place before, or kNoRoute
  std::vector<std::size_t> future;  // and the other way
};

RouteChange plan_routes(const Names& present, std::span<const Example> texts, const Names& removed) {
  std::set<std::string> staying(present.begin(), present.end());
  for (const std::string& name : removed) {
    if (place_among(present, name) == kNoRoute)
      fail<UsageError>("cannot remove '{}': the router has no such route; check its spelling", excerpt(name));
    staying.erase(name);
  }
  std::set<std::string> all = staying;
  for (const Example& text : texts) all.insert(text.route.value());
  if (all.size() < 2)
    fail<UsageError>("a router needs two routes or more, and this would leave {}; remove fewer", all.size());

  RouteChange change{
      {all.begin(), all.end()}, std::vector(all.size(), kNoRoute), std::vector(present.size(), kNoRoute)};
  for (const std::string& name : staying) {
    const std::size_t before = place_among(present, name);
    change.future[before] = place_among(change.routes, name);
    change.former[change.future[before]] = before;
  }
  return change;
}

std::vector<float> least_confidences(const std::vector<float>& present, const RouteChange& change,
                                     const Lesson& lesson) {
  std::vector<float> least;
  least.reserve(change.former.size());
  for (const std::size_t before : change.former) least.push_back(before == kNoRoute ? 0 : present[before]);
  for (const RouteDetails& details : lesson.routes) {
    check_details(details, change.routes);
    if (details.min_confidence)
      least[place_among(change.routes, details.name)] = static_cast<float>(*details.min_confidence);
  }
  return least;
}

// What was measured in training is not true of the changed router.
void recount(Router::State& state) {
  RouterInfo& info = state.info;
  info.examples = 0;
  for (std::size_t row = 0; row < state.examples.size(); ++row)
    info.examples +=
        state.examples.origin(row) == Origin::kExample && state.examples.route(row) != kNoRoute ? 1 : 0;
  info.held_out = info.validated = 0;
  info.held_out_accuracy = info.validation_accuracy = 0;
  info.budget.reset();
  info.advice.clear();
  info.version = version_of(state);
}

void add_advice(const Router::State& before, const Lesson& lesson, RouterInfo& info) {
  if (const std::size_t known = before.examples.count_of(lesson.examples);
      known > 0 && lesson.remove_routes.empty()) {
    info.advice.push_back(
        fmt::format("the router already had {} of these texts, and their earlier rows still count; to change "
                    "a label, correct the data and train again",
                    known));
  }
  if (lesson.examples.size() > before.info.examples)
    info.advice.emplace_back(
        "most of its examples are now ones that its calibration and any whitening never saw; train it again");
}

}  // namespace

Router learn(const Router& router, const Lesson& lesson, const ProgressCallback& progress) {
  const Router::State& before = Router::State::of(router);
  const std::vector<Example> texts = texts_of(lesson);
  const RouteChange change = plan_routes(before.info.routes, texts, lesson.remove_routes);
  const std::unique_ptr<Reviser> reviser =
      before.stages.size() == 1 ? before.stages[0].head->reviser(change.former, before.loaded->pool)
                                : nullptr;
  if (!reviser) {
    fail<UsageError>(
        "only routers of latentgate's linear probe, normstat and vecstat can learn in place, and this one of "
        "the method {} cannot; train it again with the new rows",
        excerpt(before.info.method));
  }

  Router::State state = before;
  state.info.routes = change.routes;
  state.thresholds.route_confidence = least_confidences(before.thresholds.route_confidence, change, lesson);
  std::vector<TrainingSet::Row> rows;
  std::vector<Prompt> prompts;
  for (const Example& text : texts) {
    const Origin origin = rows.size() < lesson.examples.size() ? Origin::kExample : Origin::kDescription;
    rows.push_back(
        {&text, rows.size(), origin, place_among(change.routes, text.route.value()), kNeverHeldOut, 0});
    Reading reading = read_example(state, text);
    state.info.truncated += reading.truncated ? 1 : 0;
    prompts.push_back(std::move(reading.prompt));
  }
  const FeatureStream stream{*state.loaded->engine, state.loaded->pool.threads(), progress};
  stream.run(prompts, before.stages[0].head->taps(), "reading examples",
             [&](std::size_t first, std::span<const Features> batch) {
               for (std::size_t i = 0; i < batch.size(); ++i) reviser->add(batch[i], rows[first + i].route);
             });
  state.stages[0].head = reviser->finish();
  state.examples = before.examples.revised(change.future, rows);
  recount(state);
  add_advice(before, lesson, state.info);
  return Router::State::to_router(std::move(state));
}

}  // namespace turnout
