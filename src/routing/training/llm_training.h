#pragma once

#include <span>

#include "turnout/router.h"

namespace turnout::routing {

// Makes a router of the method "llm" from the routes' descriptions and examples. It calls no LLM.
Router make_llm_router(std::span<const Example> examples, const TrainOptions& options);

}  // namespace turnout::routing
