#pragma once

#include <span>
#include <string>
#include <string_view>

#include "turnout/traffic.h"

namespace turnout::analysis {

// Sets each proposal's words and name from its texts. `background` is texts of every kind, to tell common
// words by, and `taken` the names that are in use.
void name_proposals(std::span<ProposedRoute> proposals, std::span<const std::string_view> background,
                    std::span<const std::string> taken);

}  // namespace turnout::analysis
