// docs/router-file.md describes the format.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "turnout/router.h"

namespace turnout {

struct Model;

void write_router_file(const std::filesystem::path& path, const Router::State& state,
                       const SaveOptions& options);

// It shares the model of the first of `peers` that runs the same files, in the same precision, at least as
// far.
std::shared_ptr<Router::State> read_router_file(const std::filesystem::path& path, const LoadOptions& options,
                                                const Runtime& runtime, std::span<const Router> peers = {});

// For a router that is to run on `model`, whichever engine made it.
std::shared_ptr<Router::State> read_router_file(const std::filesystem::path& path, Model model,
                                                const Runtime& runtime);

// A hash of all that the router's decisions depend on.
std::string version_of(const Router::State& state);

}  // namespace turnout
