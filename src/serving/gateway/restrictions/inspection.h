#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "serving/gateway/settings.h"
#include "serving/screen/screening.h"
#include "serving/store/records.h"

namespace turnout::serving::gateway {

// What a request matched.
struct Findings {
  struct One {
    RestrictionMatch match;
    bool is_cleared = false;
    std::string text{};  // the start of what matched, after a thorough inspection; never to be kept
  };

  Confinement confinement = 0;
  std::vector<One> all{};
  std::size_t new_bytes = 0;  // of its texts, once for each restriction that looked at them
  std::size_t remembered_bytes = 0;

  // Confines the request for a cause that is not a span of its text.
  void add(const Settings& settings, Confinement restrictions, const RestrictionMatch& cause);
  // The matches that are not cleared, in the form that may be stored. A short secret could be guessed from
  // its fingerprint, so that of a pattern's match is left out.
  std::vector<RestrictionMatch> for_log() const;
};

// What `POST /v1/screen` answers, and `turnout screen --json` prints.
std::string to_json(const Settings& settings, const Findings& findings);

// One request being read in short steps, for each restriction in turn.
class Inspection {
 public:
  // Returns null if the restriction's router can no longer enforce it. Every request then counts as a match.
  using DetectorOf = std::function<std::shared_ptr<const screen::Detector>(std::size_t restriction)>;

  // The restrictions in `known` are not looked for.
  Inspection(const Settings& settings, DetectorOf detector_of, std::vector<screen::Part> parts,
             Confinement known, screen::Screening::Options options);

  // Returns whether there is more to do.
  bool step();
  const Findings& findings() const { return findings_; }

 private:
  void take_matches();

  const Settings& settings_;
  const DetectorOf detector_of_;
  const std::vector<screen::Part> parts_;
  screen::Screening::Options options_;
  std::size_t restriction_ = 0;
  std::shared_ptr<const screen::Detector> detector_;
  std::optional<screen::Screening> screening_;
  Findings findings_;
};

}  // namespace turnout::serving::gateway
