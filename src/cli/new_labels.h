// Labels that people type may name a new route, or may be slips.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "turnout/examples.h"

namespace turnout::cli {

// A name without its case, spacing and punctuation.
std::string name_key(std::string_view name);
// Whether two keys differ by one letter, or by a swap of two.
bool is_slip_of(std::string_view a, std::string_view b);
// Whether a label is one of the ways in which people write that there is no route.
bool looks_like_none(std::string_view label);

// Says which routes the rows of `turnout label` make, that neither `known` nor the other data has. Throws,
// naming them all, if some are probably slips.
void check_new_labels(const Dataset& dataset, const std::vector<std::string>& known);

}  // namespace turnout::cli
