// Routing for a router of outcomes: one prompt a request, a forecast for it, and a choice at the dial's
// price.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "routing/outcomes/outcome_head.h"
#include "routing/router/method.h"
#include "routing/router/route_call.h"

namespace turnout::routing {

// It is stored as any classifier is, with an OutcomeHead as its one stage.
std::shared_ptr<const RoutingMethod> outcome_method();

// Throws a UsageError, "a router of outcomes cannot `what`; `remedy`", if it is one.
void refuse_outcome_router(const RouterInfo& info, std::string_view what, std::string_view remedy);

// The size that forecasts go by. A router that was trained on bare texts has not seen what a system prompt or
// a history adds, so it counts only the last turn.
double bytes_of(const InputRecipe& recipe, const Request& request, const Conversation& conversation);

// What one request asks of a router of outcomes, checked against it. The call outlives this.
class OutcomeCall {
 public:
  // Throws a UsageError for a quality or an extra cost that is out of range.
  OutcomeCall(const RouteCall& call, const Request& request);

  // `tokens` is 0 for a request with no text.
  Decision decide(const Forecast& forecast, std::size_t tokens, bool truncated) const;
  Decision decide(const Features& features, double bytes, std::size_t tokens, bool truncated) const;

 private:
  const RouteCall& call_;
  double quality_;
  std::vector<std::size_t> permitted_;
  std::vector<double> extra_costs_;
  std::optional<std::size_t> kept_;  // the current route of a tool loop
};

// These are for a router of outcomes only. Evaluation tries the whole dial on one pass of the model.
const OutcomeHead& outcome_head_of(const Router& router);
std::vector<std::size_t> permitted_models(const Router& router,
                                          const RouteOptions& options);  // the best first
std::vector<Forecast> forecast_all(const Router& router, std::span<const Request* const> requests,
                                   const RouteOptions& options, const ProgressCallback& progress);

}  // namespace turnout::routing
