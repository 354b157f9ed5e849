// Which kinds of prompt each model was tried on.
#pragma once

#include <cstddef>
#include <span>

#include "routing/linalg/matrix.h"
#include "routing/outcomes/outcome_table.h"

namespace turnout::routing {

// By centre and model: the share of the prompts around the centre that have the model's score, or 0 if it has
// next to none there. `nearness` is by centre and centre, and `centres` gives each row's.
Matrix coverage_of(const OutcomeTable& table, std::span<const std::size_t> centres, const Matrix& nearness);

}  // namespace turnout::routing
