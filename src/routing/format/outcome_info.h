// OutcomeInfo as JSON, which a router file and the commands' output share.
#pragma once

#include <span>
#include <string>

#include "base/json.h"
#include "turnout/router.h"

namespace turnout::routing {

OrderedJson json_of_model(const ModelSummary& model);
OrderedJson json_of_outcomes(const OutcomeInfo& info);
// Throws unless it fits these routes.
OutcomeInfo outcomes_from(const Json& json, std::span<const std::string> routes);

}  // namespace turnout::routing
