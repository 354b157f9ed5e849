// What analysis and serving may read of a router. References and pointers last as long as any copy of it.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "inference/model/loaded_model.h"
#include "routing/classifier/classifier.h"
#include "routing/format/example_store.h"
#include "routing/text/recipe.h"
#include "turnout/router.h"

namespace turnout::routing {

const ExampleStore& examples_of(const Router& router);
const InputRecipe& recipe_of(const Router& router);
const Classifier& classifier_of(const Router& router);
std::span<const Stage> stages_of(const Router& router);
// Null for the method "llm", which runs no model and has no stages.
const inference::LoadedModel* model_of(const Router& router);
// The engine that made the router's features, unless that was our own.
const std::optional<inference::BackboneRecord>& outside_engine_of(const Router& router);

// A route's place among info.routes, or kNoRoute if there is none of that name.
std::size_t route_index(const RouterInfo& info, std::string_view name);

// Whether the router is of the default method, which can learn any lesson.
bool keeps_rows(const Router& router);
// Whether it was calibrated on validation examples, so that a refit needs them too.
bool needs_validation(const Router& router);
// Whether the two are copies of one router.
bool same_router(const Router& a, const Router& b);

// Throws a UsageError for a router that would ask an LLM, but was given no URL.
void require_llm_url(const Router& router);

// Routes as route_batch() does, but runs `backbone` in place of the router's own engine.
std::vector<Decision> route_on(const Router& router, const inference::Backbone& backbone,
                               std::span<const Request> requests, const RouteOptions& options);
// Whether routing the request takes one prompt and nothing else, so that a Prefill gives the same decision.
bool can_route_in_prefill(const Router& router, const Request& request, const RouteOptions& options);
// Routes each example's request, a batch at a time so that progress can be reported.
std::vector<Decision> route_all(const Router& router, std::span<const Example> examples,
                                const RouteOptions& options, const ProgressCallback& progress);

}  // namespace turnout::routing
