// The method "llm": a router with no model of its own, which asks an endpoint.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "routing/format/manifest.h"
#include "routing/router/state.h"

namespace turnout::routing {

// Sets settings["model"] to whichever name is given. Throws if the two differ.
void name_model(const std::string& one, const std::string& other, Settings& settings);

// One call for each request, in turn. Throws if one fails.
std::vector<Decision> ask_llm(const Router::State& state, std::span<const Request> requests,
                              const RouteOptions& options);

// The same router, with whatever `options` say of its endpoint.
Router::State with_endpoint(const Router::State& state, const LoadOptions& options);

// To and from what its file holds. The URL and the key's variable come only from what the user has `given`.
LlmManifest llm_manifest(const Router::State& state);
Router::State llm_state(const LlmManifest& manifest, const ExampleStore& examples,
                        const LlmEndpoint& given = {});
void check_llm_saving(const Router::State& state, const SaveOptions& options);
std::string llm_version(const Router::State& state);

}  // namespace turnout::routing
