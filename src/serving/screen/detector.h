#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "serving/screen/languages.h"
#include "serving/screen/patterns.h"
#include "serving/screen/pieces.h"
#include "serving/screen/rescorer.h"

namespace turnout::serving::screen {

// A route with fewer examples than this lets most private requests through.
inline constexpr std::size_t kMinExamples = 10;

// Says why the router cannot enforce a restriction on this route or parent, and what to do. Empty if it can.
std::optional<std::string> why_unenforceable(const Router& router, const std::string& route);

// Identifies a match by its cause and text, in the same way in every process.
std::string fingerprint_of(std::string_view detail, std::string_view text);
bool is_fingerprint(std::string_view text);

// One rule, made ready for one version of a router. Thread-safe.
class Detector {
 public:
  // The router must be able to enforce the rule. This runs the model on a few thousand short texts, less
  // those that `earlier` has.
  Detector(Rule rule, std::shared_ptr<const RouteScorer> scorer, const Detector* earlier = nullptr);

  const Rule& rule() const { return rule_; }
  const std::shared_ptr<const RouteScorer>& scorer() const { return scorer_; }
  const Patterns& patterns() const { return patterns_; }
  bool has_background() const { return rescorer_.is_fitted(); }

 private:
  friend class BlockScan;
  friend class Screening;

  Rule rule_;
  std::shared_ptr<const RouteScorer> scorer_;
  std::vector<bool> is_sought_;  // by route
  Patterns patterns_;
  Languages languages_;
  Rescorer rescorer_;
  mutable RecentMap<std::vector<Match>> blocks_{30'000};
  mutable RecentMap<bool> harmless_parts_{100'000};
};

}  // namespace turnout::serving::screen
