// docs/router-file.md describes the format.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "base/safetensors.h"
#include "routing/router/example_store.h"
#include "turnout/router.h"

namespace turnout::inference {
struct Model;
}  // namespace turnout::inference

namespace turnout::routing {

// What its file holds. `bundle` is the "bundle.*" of another file of the same model, to be kept in this one.
Safetensors router_contents(const Router::State& state, const SaveOptions& options,
                            const TensorMap& bundle = {});

// It shares the model of the first of `peers` that runs the same files, in the same precision, at least as
// far.
std::shared_ptr<Router::State> read_router_file(const std::filesystem::path& path, const LoadOptions& options,
                                                const Runtime& runtime, std::span<const Router> peers = {});

// The same from what was read elsewhere. Errors call it `name`.
std::shared_ptr<Router::State> router_from(const Safetensors& file, const std::string& name,
                                           const LoadOptions& options, const Runtime& runtime,
                                           std::span<const Router> peers);
// For one that was made from `origin`, and so runs on its model.
std::shared_ptr<Router::State> router_from(const Safetensors& file, const std::string& name,
                                           const Router& origin);
// Throws the error of a file that cannot be read as safetensors.
[[noreturn]] void refuse_damaged_router(const DamagedFile& error);

// What can be read of a router file without its model.
struct StoredRows {
  RouterInfo info;  // as routes_in() gives it
  ExampleStore examples;
};
StoredRows stored_rows(const Safetensors& file);

// For a router that is to run on `model`, whichever engine made it.
std::shared_ptr<Router::State> read_router_file(const std::filesystem::path& path, inference::Model model,
                                                const Runtime& runtime);

// A hash of all that the router's decisions depend on.
std::string version_of(const Router::State& state);

}  // namespace turnout::routing
