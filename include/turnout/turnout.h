// The whole public API.
#pragma once

#include "turnout/activations.h"
#include "turnout/advice.h"
#include "turnout/comparison.h"
#include "turnout/decision.h"
#include "turnout/difference.h"
#include "turnout/embedder.h"
#include "turnout/error.h"
#include "turnout/evaluation.h"
#include "turnout/examples.h"
#include "turnout/inspection.h"
#include "turnout/learning.h"
#include "turnout/llm.h"
#include "turnout/request.h"
#include "turnout/router.h"
#include "turnout/runtime.h"
#include "turnout/traffic.h"
