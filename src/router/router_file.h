// docs/router-file.md describes the format.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "turnout/router.h"

namespace turnout {

void write_router_file(const std::filesystem::path& path, const Router::State& state,
                       const SaveOptions& options);

std::shared_ptr<Router::State> read_router_file(const std::filesystem::path& path, const LoadOptions& options,
                                                const Runtime& runtime);

// A hash of all that the router's decisions depend on.
std::string version_of(const Router::State& state);

}  // namespace turnout
