// Tells the client, the decision log and the tracer what became of a request.
#pragma once

#include "serving/api/refusal.h"
#include "serving/gateway/request_state.h"

namespace turnout::serving::gateway {

HeaderLines decision_headers(const RequestState& state);

// `target` is where the request went, or in shadow mode would have gone. A refusal has no upstream. The
// request must have a decision.
LoggedDecision logged_decision(const RequestState& state, const Target& target, const Retention& retention);

void describe_decision(const RequestState& state, const Target& target, tracing::Span& span);

// The answer to a dry run, which has either targets or a refusal.
std::string explanation(const RequestState& state, std::span<const Target> targets,
                        const api::Refusal* refusal);

}  // namespace turnout::serving::gateway
