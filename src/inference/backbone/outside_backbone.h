#pragma once

#include <memory>
#include <span>
#include <utility>

#include "inference/backbone/backbone.h"
#include "turnout/activations.h"

namespace turnout::inference {

// Drives an engine that is not ours.
class OutsideBackbone final : public Backbone {
 public:
  OutsideBackbone(std::shared_ptr<const ExternalBackbone> engine, const ModelShape& shape)
      : engine_(std::move(engine)), shape_(shape) {}

  const ModelShape& shape() const override { return shape_; }
  void run(std::span<const Prompt> prompts, TapConsumer& consumer) const override;

 private:
  std::shared_ptr<const ExternalBackbone> engine_;
  ModelShape shape_;
};

}  // namespace turnout::inference
