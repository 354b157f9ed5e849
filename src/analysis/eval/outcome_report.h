#pragma once

#include "analysis/report/sections.h"
#include "turnout/router.h"

namespace turnout::analysis {

// The dial and the models of a router of outcomes.
Section section_of(const OutcomeInfo& info);

}  // namespace turnout::analysis
