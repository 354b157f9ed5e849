// Which kinds of prompt each model was tried on.
#pragma once

#include <cstddef>
#include <span>

#include "routing/linalg/matrix.h"
#include "routing/outcomes/outcome_table.h"

namespace turnout::routing {

// Each is by centre and model: the share of the prompts around the centre that have the model's score, or 0.
struct Coverage {
  Matrix tried;  // 0 where it was hardly tried
  // Also 0 where its prompts may have been picked for a reason, so that its score there cannot be compared
  // with another's. That is suspected only of a model that was kept from some kinds of prompt.
  Matrix comparable;
};

// `nearness` is by centre and centre, and `centres` gives each row's.
Coverage coverage_of(const OutcomeTable& table, std::span<const std::size_t> centres, const Matrix& nearness);

}  // namespace turnout::routing
