#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "routing/format/example_store.h"
#include "routing/router/own_routes.h"
#include "turnout/router.h"

namespace turnout::routing {

// All that differs between a router that runs a classifier and one that asks an LLM. Each function takes the
// state of the router whose method this is. Immutable and thread-safe.
class RoutingMethod {
 public:
  virtual ~RoutingMethod() = default;

  virtual std::vector<Decision> route(const Router::State& state, std::span<const Request> requests,
                                      const RouteOptions& options) const = 0;
  // Throws the UsageError that route() would throw for any request.
  virtual void check_can_route(const Router::State& /*state*/) const {}

  // A router that has these routes in place of its own, for one call with these options. It refers to the
  // state and the routes.
  virtual Router::State among(const Router::State& state, std::span<const OwnRoute> routes,
                              const RouteOptions& options) const = 0;

  // A hash of all that the router's decisions depend on.
  virtual std::string version(const Router::State& state) const = 0;
  // What its file holds besides the examples. Throws a UsageError for options that it cannot be saved with.
  virtual Safetensors contents(const Router::State& state, const SaveOptions& options) const = 0;
  // The router with other stored examples, and with no copy left of a text that these lack. Nothing is
  // refitted.
  virtual Router::State with_examples(Router::State state, ExampleStore examples) const = 0;
};

// Every method but "llm". They differ only in their heads, which are in the state's classifier. route.cpp has
// route(), own_routes_head.cpp among(), and loading.cpp the rest.
class ClassifierMethod : public RoutingMethod {
 public:
  std::vector<Decision> route(const Router::State& state, std::span<const Request> requests,
                              const RouteOptions& options) const override;
  Router::State among(const Router::State& state, std::span<const OwnRoute> routes,
                      const RouteOptions& options) const override;
  std::string version(const Router::State& state) const override;
  Safetensors contents(const Router::State& state, const SaveOptions& options) const override;
  Router::State with_examples(Router::State state, ExampleStore examples) const override;
};

}  // namespace turnout::routing
