#pragma once

#include <stop_token>

#include "server/gateway/recent_map.h"
#include "server/gateway/settings.h"
#include "server/services.h"

namespace turnout::server::gateway {

// Reads each text of a request in search of restrictive routes. It remembers what it has read, so that a
// conversation costs only its new turns. Thread-safe.
class Screen {
 public:
  // A request with more texts, windows and sentences, or more bytes to read, matches every restriction.
  static constexpr std::size_t kMostPieces = 32'768;
  static constexpr std::size_t kMostBytes = 4 << 20;

  // With what routing threw, the request must go nowhere.
  using Done = std::function<void(Confinement, std::exception_ptr)>;

  Screen(const Settings& settings, Services& services);

  // Never blocks. `done` is called here or on a routing thread, and not at all after `stop`.
  void inspect(std::vector<std::string> texts, bool has_media, Confinement known, std::stop_token stop,
               Done done);
  struct Finding {
    Confinement as_text = 0;
    Confinement as_sentence = 0;  // a text has many, so each must be surer
    bool is_cut_short = false;
  };
  // The restrictions on `router` that one of its decisions matches.
  Finding finding_of(const std::string& router, const Snapshot& snapshot, const Decision& decision) const;

 private:
  class Inspection;

  const Settings& settings_;
  Services& services_;
  const std::uint64_t seed_;
  RecentMap<Finding> findings_{100'000};
};

}  // namespace turnout::server::gateway
