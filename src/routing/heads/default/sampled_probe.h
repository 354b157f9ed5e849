#pragma once

#include "routing/heads/probe.h"

namespace turnout::routing {

// fit_probe() by sampled softmax, for many routes, in time that grows with the rows and not with rows times
// routes. A route's rows are scored against `rivals` others: mostly the nearest, and a few that stand for all
// the rest. It has no bias, and takes no `start`. There are more routes than `rivals`, and each has a row.
Probe fit_sampled_probe(Matrix rows, std::span<const std::size_t> labels, std::size_t routes,
                        const ProbeOptions& options, ThreadPool& pool, std::size_t rivals = 35);

}  // namespace turnout::routing
