#pragma once

#include <string_view>
#include <vector>

#include "inference/kernels/kernels.h"

namespace turnout::inference::kernels {

// Those that this processor can run, slowest first.
std::vector<const Kernels*> supported();

// Throws if the name is unknown or the processor lacks the instructions.
const Kernels& named(std::string_view name);

// The fastest, or those that TURNOUT_ISA names.
const Kernels& active();

}  // namespace turnout::inference::kernels
