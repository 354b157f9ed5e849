// Which engine and model made a router's features, and whether another may stand in for them.
#pragma once

#include <string>

#include "inference/backbone/tap.h"
#include "turnout/activations.h"

namespace turnout::inference {

inline constexpr const char* kOwnEngine = "turnout";

struct BackboneRecord {
  BackboneInfo info;
  std::string alias{};  // the name inside a GGUF file, which may differ from the file's

  bool operator==(const BackboneRecord&) const = default;
};

BackboneRecord own_record(const std::string& model, const ModelShape& shape, Precision precision);

// Throws a UsageError if the description is impossible.
ModelShape shape_of(const BackboneInfo& info);

// Throws an Error, without the router's name, unless both are of one model. The shapes are compared if
// `maker` has one.
void check_same_model(const BackboneRecord& maker, const BackboneRecord& runner);

}  // namespace turnout::inference
