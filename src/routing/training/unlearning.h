#pragma once

#include <cstddef>
#include <vector>

#include "turnout/router.h"

namespace turnout::routing {

// A router of any method without these stored rows, which ascend. The default method unlearns them. Other
// methods drop the texts and keep what was fitted.
Router without_rows(const Router& router, const std::vector<std::size_t>& rows);

}  // namespace turnout::routing
