// The part of a router file that is not tensors, and its form as JSON in the file's metadata.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "inference/hub/model_files.h"
#include "inference/model/backbone_record.h"
#include "routing/classifier/classifier.h"
#include "routing/llm/route_card.h"
#include "routing/text/recipe.h"
#include "turnout/router.h"

namespace turnout::routing {

// What a refit needs to know of the training, besides RouterInfo.
struct TrainedWith {
  bool early_exit = true;
  bool validation = false;
  std::optional<double> max_error{};
};

struct Manifest {
  struct StageEntry {
    std::string head;
    std::vector<Tap> taps;
    Stage stage;  // without its head
  };

  RouterInfo info;
  inference::ModelIdentity model;
  InputRecipe recipe;  // without its lexicon
  Thresholds thresholds;
  std::vector<StageEntry> stages;
  TrainedWith trained_with{};
  std::optional<inference::BackboneRecord> made_outside{};  // then `model` has only its name
};

// The same for the method "llm". The hash in `info.version` is left to the caller.
struct LlmManifest {
  RouterInfo info;
  std::vector<RouteCard> cards;       // by route
  std::vector<float> min_confidence;  // by route
};

using Metadata = decltype(Safetensors::metadata);

Metadata to_metadata(const Manifest& manifest);
// Throws an Error, without the file's name, for anything missing or out of range.
Manifest from_metadata(const Metadata& metadata);

// Only the version, the routes and their details, which routers of every method have.
RouterInfo routes_in(const Metadata& metadata);

Metadata to_metadata(const LlmManifest& manifest);
LlmManifest llm_from_metadata(const Metadata& metadata);

}  // namespace turnout::routing
