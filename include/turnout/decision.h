#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout {

enum class Verdict { kRouted, kAmbiguous, kOutOfScope };

struct Candidate {
  std::string route;
  float probability = 0;

  bool operator==(const Candidate&) const = default;
};

struct Neighbour {
  std::optional<std::int64_t>
      example;                       // its place in the training data, from 0; none for a name or description
  std::optional<std::string> text;   // none if the router was saved without its examples' texts
  std::optional<std::string> route;  // none for an example of no route
  float similarity = 0;              // the cosine, as the stage that answered sees it

  bool operator==(const Neighbour&) const = default;
};

struct Explanation {
  std::vector<Neighbour> nearest;  // nearest first; empty for a method that keeps no examples
  std::optional<Candidate> runner_up;

  bool operator==(const Explanation&) const = default;
};

struct Decision {
  std::optional<std::string> route;  // set only when the verdict is kRouted
  Verdict verdict = Verdict::kOutOfScope;
  float confidence = 0;               // the chance that the first candidate is right, if some route is
  float in_scope = 0;                 // from 0 to 1: whether some route is
  std::vector<Candidate> candidates;  // best first, whatever the verdict
  int tokens = 0;                     // how many the model read, special ones included
  bool truncated = false;             // whether part of the text was left unread
  int layers = 0;                     // how many of the model's layers were run
  std::string router_version;
  std::optional<std::string> excluded{};     // the best route, if `allow` or `deny` ruled it out
  std::optional<Explanation> explanation{};  // if it was asked for

  bool operator==(const Decision&) const = default;
};

// "routed", "ambiguous" or "out_of_scope".
std::string_view to_string(Verdict verdict);

// One line of JSON, as `turnout route --json` prints it.
std::string to_json(const Decision& decision);

}  // namespace turnout
