#pragma once

#include <string_view>
#include <vector>

namespace turnout::routing {

// The stretches of a text between sentence ends, commas and words such as "and" or "then", in order.
std::vector<std::string_view> clauses_of(std::string_view text);

}  // namespace turnout::routing
