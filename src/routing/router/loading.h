// Turns the contents of a router file into a router, and back.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "base/safetensors.h"
#include "turnout/router.h"

namespace turnout::inference {
struct Model;
}  // namespace turnout::inference

namespace turnout::routing {

// Returns what the router's file holds. `bundle` is the "bundle.*" of another file of the same model, to be
// kept in this one.
Safetensors router_contents(const Router& router, const SaveOptions& options, const TensorMap& bundle = {});

// The router shares the model of the first of `peers` that runs the same files, in the same precision, at
// least as far.
Router load_router(const std::filesystem::path& path, const LoadOptions& options, const Runtime& runtime,
                   std::span<const Router> peers = {});

// Does the same for contents that were read elsewhere. Errors call it `name`.
Router router_from(const Safetensors& file, const std::string& name, const LoadOptions& options,
                   const Runtime& runtime, std::span<const Router> peers);
// Restores a router that was made from `origin`, and so runs on its model.
Router router_from(const Safetensors& file, const std::string& name, const Router& origin);

// Loads a router that is to run on `model`, whichever engine made it.
Router load_router(const std::filesystem::path& path, inference::Model model, const Runtime& runtime);

}  // namespace turnout::routing
