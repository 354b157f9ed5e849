#pragma once

#include <optional>

namespace turnout::routing {

// What a refit needs to know of the training, besides RouterInfo.
struct TrainedWith {
  bool early_exit = true;
  bool validation = false;
  std::optional<double> max_error{};
};

}  // namespace turnout::routing
