// Which engine and model made a router's features, and whether another may stand in for them.
#pragma once

#include <optional>
#include <string>

#include "inference/backbone/tap.h"
#include "turnout/activations.h"

namespace turnout::inference {

inline constexpr const char* kOwnEngine = "turnout";

struct BackboneRecord {
  BackboneInfo info;
  std::string alias{};  // what a model's file calls it, which its path need not say

  bool operator==(const BackboneRecord&) const = default;
};

BackboneRecord own_record(const std::string& model, const ModelShape& shape, Precision precision);

// Throws a UsageError for what no model is like.
ModelShape shape_of(const BackboneInfo& info);

// Throws an Error, without the router's name, unless both are of one model. The shapes are compared if
// `maker` has one.
void check_same_model(const BackboneRecord& maker, const BackboneRecord& runner);

}  // namespace turnout::inference
