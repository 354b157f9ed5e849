#pragma once

#include <mutex>

#include "serving/api/services.h"
#include "serving/gateway/restrictions/cleared.h"
#include "serving/gateway/restrictions/inspection.h"
#include "serving/http/fair_queue.h"

namespace turnout::serving::gateway {

// Screening a part takes far more memory than a short string takes in a body. Throws a Refusal if too little
// is left.
void reserve_memory_for(const std::vector<screen::Part>& parts, http::Reservation& memory);

// Keeps each restriction's detector in step with its router, and inspects requests in their callers' turns.
// Thread-safe.
class Screen {
 public:
  // If screening threw, the request must not be relayed.
  using Done = std::function<void(Findings, std::exception_ptr)>;

  // Throws if a router cannot enforce its restriction.
  Screen(const Settings& settings, Services& services, const http::Log& log);

  // Never blocks. `done` is called here or on a routing thread, and not at all once the caller has gone.
  void inspect(std::vector<screen::Part> parts, Confinement known, bool is_thorough, Caller caller,
               Done done);
  Cleared& cleared() { return cleared_; }

 private:
  std::shared_ptr<const screen::Detector> current_detector(std::size_t restriction) const;
  std::shared_ptr<const screen::Detector> detector_of(std::size_t restriction);

  const Settings& settings_;
  Services& services_;
  Cleared cleared_;
  std::mutex making_;  // one detector at a time
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const screen::Detector>> detectors_;
};

}  // namespace turnout::serving::gateway
