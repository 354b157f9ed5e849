// The method "llm": a router with no model of its own, which asks an endpoint.
#pragma once

#include <string>

#include "routing/format/example_store.h"
#include "routing/format/manifest.h"
#include "routing/heads/settings.h"
#include "turnout/router.h"

namespace turnout::routing {

// Sets settings["model"] to whichever name is given. Throws if the two differ.
void name_model(const std::string& one, const std::string& other, Settings& settings);

// The manifest may be a stranger's, so the URL and the key's variable come only from what the user has
// `given`. It calls nothing.
Router::State llm_state(const LlmManifest& manifest, const ExampleStore& examples,
                        const LlmEndpoint& given = {});

// The manifest with whatever `options` say of its endpoint.
LlmManifest with_endpoint(LlmManifest manifest, const LoadOptions& options);

}  // namespace turnout::routing
