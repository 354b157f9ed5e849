// What a router file has learned is in no data, so it must outlive the file.
#pragma once

#include <filesystem>

#include "routing/router/state.h"

namespace turnout::routing {

// Throws if the file is a router that has learned something which `state` lacks, and not on purpose.
void check_nothing_is_lost(const std::filesystem::path& file, const Router::State& state);

}  // namespace turnout::routing
