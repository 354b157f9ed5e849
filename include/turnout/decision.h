#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout {

enum class Verdict { kRouted, kAmbiguous, kOutOfScope };

// The main thing that keeps an ambiguous decision from being routed. Stores keep the numbers.
enum class Doubt {
  kNoRoute,        // the request may belong to no route
  kOtherRoute,     // another route may be the right one
  kMayDecline,     // it is worded somewhat like a refusal
  kMinConfidence,  // the confidence is below the route's min_confidence
  kNearMiss,       // the route has a min_confidence, and the request may only sound like it
  kErrorBudget,    // the certainty is below the threshold that max_error set
  kWithheld,       // the user may not want the route, so no judge or guess may choose it
};

struct Candidate {
  std::string route;
  float probability = 0;
  // From a router of outcomes: the score, from 0 to 1, and the cost that it expects of this model. The cost
  // is in the units of the training data, and leaves out Request::extra_costs.
  std::optional<float> quality{};
  std::optional<float> cost{};

  bool operator==(const Candidate&) const = default;
};

struct Neighbour {
  // Its id: its place in the training data from 0, or a later number. None for a name or description.
  std::optional<std::int64_t> example;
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

// What an LLM's endpoint counted, and so what it bills.
struct TokenUsage {
  std::int64_t input = 0;
  std::int64_t output = 0;

  bool operator==(const TokenUsage&) const = default;
};

// What the judge made of an ambiguous decision. Only kChose changes the decision.
struct Judgement {
  enum class Outcome {
    kChose,      // its choice is now the route and the first candidate; the probabilities are the router's
    kAbstained,  // it found that no route of the shortlist fits
    kGuarded,    // it chose a route that has a min_confidence, or was not asked because they all have
    kFailed,     // a time-out, an error, or an answer that could not be read
  };

  Outcome outcome = Outcome::kFailed;
  std::string error{};  // why it failed

  bool operator==(const Judgement&) const = default;
};

// What a decision rests on.
enum class Basis {
  kLastTurn,      // the text, or the last user message of a conversation
  kConversation,  // earlier turns too
  kCurrentRoute,  // the request's current_route, which was kept
};

// One of the things that a prompt asks for.
struct Intent {
  std::string route;
  float confidence = 0;
  std::string text{};  // the part of the prompt that asks for it
  float certainty = 0;

  bool operator==(const Intent&) const = default;
};

struct Decision {
  std::optional<std::string> route;  // set only when the verdict is kRouted
  Verdict verdict = Verdict::kOutOfScope;
  float confidence = 0;               // the chance that the first candidate is right, if some route is
  float in_scope = 0;                 // from 0 to 1: whether some route is
  std::vector<Candidate> candidates;  // best first, whatever the verdict; empty only when an LLM abstains
  int tokens = 0;                     // how many the model read, special ones included
  bool truncated = false;             // whether part of the text was left unread
  int layers = 0;                     // how many of the model's layers were run
  std::string router_version;
  std::optional<std::string> excluded{};     // the best route, if `allow` or `deny` ruled it out
  std::optional<Explanation> explanation{};  // if it was asked for
  std::optional<Judgement> judge{};   // if there is a judge and the router's own verdict was kAmbiguous
  std::optional<TokenUsage> usage{};  // if an LLM was called, as router or judge, and reported it
  // The route's parent. An ambiguous decision has one too if its routes together are sure enough.
  std::optional<std::string> parent{};
  float parent_confidence = 0;  // the chance that one of that parent's routes is right
  std::string target{};         // the route's, as in RouteDetails
  std::string metadata{};
  Basis basis = Basis::kLastTurn;
  std::optional<std::vector<Intent>> intents{};  // if `multi` was asked for; in the order of the prompt
  // The chance that sending the request to its first candidate is right, counting that it may belong to no
  // route. The verdict follows it.
  float certainty = 0;
  std::optional<std::string> declined{};  // the route that the request says it does not want
  std::optional<Doubt> doubt{};           // set only when the verdict is kAmbiguous

  bool operator==(const Decision&) const = default;
};

// "routed", "ambiguous" or "out_of_scope".
std::string_view to_string(Verdict verdict);
// "no_route", "other_route", "may_decline", "min_confidence", "near_miss", "error_budget" or "withheld".
std::string_view to_string(Doubt doubt);
// "last_turn", "conversation" or "current_route".
std::string_view to_string(Basis basis);
// "chose", "abstained", "guarded" or "failed".
std::string_view to_string(Judgement::Outcome outcome);

// One line of JSON, as `turnout route --json` prints it.
std::string to_json(const Decision& decision);

}  // namespace turnout
