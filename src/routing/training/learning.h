#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "turnout/learning.h"

namespace turnout::routing {

// What learn() advises after a large lesson. A refit that is not kept takes it back.
inline constexpr std::string_view kAdviceToRefit =
    "most of its examples are now ones that its calibration never saw; refit it";

// Another update of the same fit. The vectors that it has learned, from `first_row` on, are reused, so that
// the model need not read those texts again. The result is the same without it.
struct VectorCache {
  Router router;
  std::size_t first_row;
};

// For a lesson of nothing but examples whose texts the router lacks and whose routes it has. They are added
// as they are, where learn() would first route each one to tell whether it is a correction.
struct Replay {
  std::vector<bool> was_wrong{};  // by example: whether it is a correction. If empty, none is.
  const VectorCache* cache = nullptr;
  bool keeps_accuracies = false;  // the lesson completes a fit, so what the fit measured still holds
};

// Every change to a trained router goes through this; turnout::learn() is this without a replay. A method
// that does not keep its rows has no corrections, and ignores `replay`.
Router learn(const Router& router, const Lesson& lesson, const ProgressCallback& progress,
             const std::optional<Replay>& replay);

// A router of any method without these stored rows, which ascend. The default method unlearns them. Other
// methods drop the texts and keep what was fitted.
Router without_rows(const Router& router, const std::vector<std::size_t>& rows);

}  // namespace turnout::routing
