// What a store keeps. Times are milliseconds since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/decision.h"
#include "turnout/examples.h"

namespace turnout {

// Compares only what a store keeps of them.
inline bool operator==(const Example& a, const Example& b) {
  return a.request == b.request && a.route == b.route;
}

}  // namespace turnout

namespace turnout::serving {

// What is kept of an erased text, to find it inside others. Each part is of the text as a NormalizedText.
struct TextDigest {
  std::uint64_t bytes = 0;
  std::uint16_t rolling_hash = 0;
  std::uint64_t hash = 0;

  auto operator<=>(const TextDigest&) const = default;
};

// What the router did with a request of the uniform sample. Its label keeps this, and so outlasts the
// decision log.
struct Served {
  std::optional<std::string> route{};
  std::int64_t time = 0;
  std::string version{};
  std::string fit{};  // as in Snapshot

  bool operator==(const Served&) const = default;
};

// One step in a router's history. Each kind uses only the fields that its comment names.
struct StoredChange {
  enum class Kind {
    kExample,        // request, route (none: of no route), decision, served; an unknown route is refused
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
    // A LiveRouter writes these itself, and refuses them from others.
    kRefit,  // entries: the last one that it covers; version: a hash of all that it was fitted on; validation
    kErase,  // erased, traces, decision
    kRename,  // renamed

    kOutcome,  // decision, outcome, request if known, route of a restriction that confined it; for training
  };

  Kind kind = Kind::kExample;
  std::optional<Request> request{};  // none too once its text has been erased
  std::optional<std::string> route{};
  std::string decision{};  // the id of the one that this corrects, if any
  RouteDetails details{};
  std::vector<Request> examples{};
  std::vector<std::int64_t> entries{};
  std::string version{};
  std::int64_t erased = 0;  // the text's text_key()

  // How things stood when it was made, which a LiveRouter notes for replays and for other files.
  std::vector<std::string> overruled{};  // the file's other labels for its texts; "" for no route
  bool route_existed = false;            // for kRoute
  bool was_wrong = false;                // for kExample: the router did not do as it says

  std::vector<TextDigest> digests{};  // without any, only a whole message is the erased text
  std::vector<std::pair<std::string, std::string>> renamed{};  // routes' former names and their new ones
  std::vector<Example> validation{};      // what a refit was calibrated on; only requests and routes are kept
  std::optional<Served> served{};         // only for a label that was given to the uniform sample
  std::optional<ModelOutcome> outcome{};  // none too once it has been erased

  bool operator==(const StoredChange&) const = default;
};

// "example", "remove_example", "route", "remove_route", "switch_off", "switch_on", "approve", "undo",
// "rollback", "freeze", "thaw", "refit", "erase", "rename" or "outcome".
std::string_view name_of(StoredChange::Kind kind);

struct Entry {
  std::int64_t number = 0;  // from 1, in the order of commits
  std::int64_t time = 0;
  std::string key{};   // the name of the key that made it, never its secret; empty without keys
  bool waits = false;  // it counts only once approved
  StoredChange change{};

  bool operator==(const Entry&) const = default;
};

// Why a restriction confined a request. It names a place in the request, and has none of its words.
struct RestrictionMatch {
  std::string restriction;
  std::string cause;
  std::string detail;
  std::string part;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  float score = 0;
  std::string fingerprint;

  bool operator==(const RestrictionMatch&) const = default;
};

// Where the gateway sent a request, and why.
struct Relayed {
  std::string upstream;
  std::string model;
  std::string reason;
  bool shadow = false;  // the decision was only logged
  std::vector<RestrictionMatch> matches{};
  std::optional<double> probability{};  // of this choice, if a router of outcomes made it

  bool operator==(const Relayed&) const = default;
};

// What is known of a relayed request once its reply has ended.
struct Answer {
  std::string model;             // with a router of outcomes, its route if it has one
  std::optional<double> cost{};  // in dollars; none without a price
  bool is_estimated = false;     // the reply did not report its tokens

  bool operator==(const Answer&) const = default;
};

struct LateAnswer {
  std::string decision;  // its id
  Answer answer;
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
  std::optional<Relayed> gateway{};
  std::optional<float> certainty{};  // none if it was logged before decisions had one
  std::optional<std::string> declined{};
  std::optional<Doubt> doubt{};
  std::optional<std::string> sampled_fit{};  // only if it is in the uniform sample: the fit that made it
  bool skipped = false;                      // by whoever labels the sample
  bool own_routes = false;  // it chose among the request's own routes, which the router may lack
  std::optional<Answer> answer{};

  bool operator==(const LoggedDecision&) const = default;
};

// A decision of the uniform sample, in brief.
struct SampledDecision {
  std::string id;
  std::string fit;
  bool has_text = false;
  bool skipped = false;

  bool operator==(const SampledDecision&) const = default;
};

// What keeps a conversation with its upstream. Erasing does not look here, so neither part has users' words.
struct Pin {
  std::string key;  // a hash, as text
  std::int64_t time = 0;
  std::string value;

  bool operator==(const Pin&) const = default;
};

// What erasing does with a blob depends on its kind. Stores hold these numbers.
enum class BlobKind {
  kPlain = 0,       // small, and without users' text
  kRouterFile = 1,  // its owner takes erased texts out of it
  kSnapshot = 2,    // dropped when erasing rewrites an entry of its router
};

// Bytes that a store keeps under a router's name and one of their own, and does not look into.
struct Blob {
  std::string router;
  std::string name;
  BlobKind kind = BlobKind::kPlain;
  std::string note{};     // its owner's; short, and without users' text
  std::string version{};  // set by the store, as is the size, and new each time that it is put
  std::uint64_t size = 0;

  bool operator==(const Blob&) const = default;
};

// A hash that is the same for texts that differ only in the case of ASCII letters or in spacing.
std::int64_t text_key(std::string_view text, std::int64_t seed = 0);
// A hash of all its messages. For one message, it is that text's key.
std::int64_t request_key(const Request& request);

// The time now.
std::int64_t record_time();

// Unique across processes, and not to be guessed.
std::string unique_id();
// When a unique_id() was made, or nothing for any other text.
std::optional<std::int64_t> time_of_id(std::string_view id);

}  // namespace turnout::serving
