// What a store keeps. Times are milliseconds since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "turnout/decision.h"
#include "turnout/examples.h"

namespace turnout {

// One step in a router's history. Each kind uses only the fields that its comment names.
struct Change {
  enum class Kind {
    kExample,        // request, route (none: of no route), decision; a route that the router lacks is refused
    kRemoveExample,  // request
    kRoute,          // details, examples: adds a route, or adds to one
    kRemoveRoute,    // route
    kSwitchOff,      // route
    kSwitchOn,       // route
    kApprove,        // entries
    kUndo,           // entries; also how a waiting one is declined
    kRollBack,       // version; it freezes learning too
    kFreeze,
    kThaw,
  };

  Kind kind = Kind::kExample;
  std::optional<Request> request{};  // none too once its text has been erased
  std::optional<std::string> route{};
  std::string decision{};  // the id of the one that this corrects, if any
  RouteDetails details{};
  std::vector<Request> examples{};
  std::vector<std::int64_t> entries{};
  std::string version{};
};

struct Entry {
  std::int64_t number = 0;  // from 1, in the order of commits
  std::int64_t time = 0;
  std::string key{};   // the name of the key that made it, never its secret; empty without keys
  bool waits = false;  // it counts only once approved
  Change change{};
};

struct LoggedDecision {
  std::string id;
  std::string request_id{};  // the caller's
  std::int64_t time = 0;
  std::string router{};
  std::string version{};
  std::optional<Request> request{};  // none where texts are not kept, or once it has been erased
  std::optional<std::string> route{};
  Verdict verdict = Verdict::kOutOfScope;
  float confidence = 0;
  float in_scope = 0;
  std::vector<Candidate> candidates{};
  bool reviewed = false;      // it has had feedback, or was dismissed
  std::int64_t position = 0;  // in the log, for paging; set by the store
};

}  // namespace turnout
