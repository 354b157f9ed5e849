// The parts of an inspection that its text and its page share.
#pragma once

#include "analysis/report/page.h"
#include "turnout/inspection.h"

namespace turnout::analysis {

Table router_table(const Inspection& inspection);
Table stage_table(const Inspection& inspection);
Table cosine_table(const Geometry& geometry);
// The pairs of routes that are most alike after whitening.
Table closest_table(const Geometry& geometry, std::size_t pairs);
Table norm_table(const Geometry& geometry);

}  // namespace turnout::analysis
