// What unlabelled requests say about a router. docs/methods.md has the method.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

struct Traffic {
  std::vector<Request> requests;
  std::size_t total = 0;     // how many they are a sample of; 0 if they are all
  std::size_t bad_rows = 0;  // that were skipped
  std::string first_error{};
  Source source{};  // how the file was understood; its counts are not used
};

inline constexpr std::size_t kTrafficSample = 10000;

// A uniform sample of a log in any form of docs/data.md#requests, or of a folder of them; "-" is standard
// input. To bound memory it keeps a conversation's last 8 messages, 8 kB at each end of one, and none of a
// request's own routes. Throws if no row has a text.
Traffic read_traffic(const std::filesystem::path& file, std::size_t most = kTrafficSample, unsigned seed = 0,
                     const ReadOptions& options = {});

// Rejected requests that are like one another.
struct ProposedRoute {
  std::string name;                // from `words`; no route and no other proposal has it
  std::vector<std::string> words;  // that set it apart, most telling first
  std::size_t requests = 0;        // repeats included
  std::vector<std::string> texts;  // distinct, most typical first
  std::string nearest_route;       // the commonest first candidate
};

// A route whose share of the requests that were not rejected is far from its share of the examples.
struct RouteShift {
  std::string route;
  double example_share = 0;
  double traffic_share = 0;
};

struct TrafficReport {
  std::size_t total = 0;
  std::size_t requests = 0;  // that were routed; the other counts are of these
  std::size_t ambiguous = 0;
  std::size_t rejected = 0;
  // The most that traffic like the examples should have rejected, as a share. None if training held too few
  // examples out to say.
  std::optional<double> expected_rejected;
  bool rejection_drifted = false;  // more were rejected, beyond chance
  // The share of requests that would have to change route for the mix to be the examples'. Chance alone makes
  // it positive. None if there are no examples, or everything was rejected.
  std::optional<double> mix_distance;
  bool mix_drifted = false;
  std::vector<RouteShift> shifts;        // largest first
  std::vector<ProposedRoute> proposals;  // largest first
  std::size_t ungrouped = 0;             // rejected requests that are in none
  std::vector<std::string> notes;        // sentences on what was left out

  bool drifted() const { return rejection_drifted || mix_drifted; }
};

// Compares the traffic with `examples` or, if none are given, with those that the router stores. Throws if no
// request has a text, or if the router asks an LLM.
TrafficReport survey(const Router& router, const Traffic& traffic, std::span<const Example> examples = {},
                     const ProgressCallback& progress = {});

// As in `turnout inspect --traffic`: for people, and as one line of JSON.
std::string to_text(const TrafficReport& report);
std::string to_json(const TrafficReport& report);

// Their texts, labelled with their names, as `turnout learn` and `turnout train` read them.
std::string to_json_lines(std::span<const ProposedRoute> proposals);

}  // namespace turnout
