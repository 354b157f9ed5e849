#pragma once

#include "serving/api/services.h"

namespace turnout::serving {

// One endpoint for each of the console's files, which are part of the program.
std::vector<Endpoint> console_endpoints();

}  // namespace turnout::serving
