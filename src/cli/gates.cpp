#include "cli/gates.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>
#include <vector>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/common_flags.h"
#include "cli/console.h"

namespace turnout::cli {
namespace {

// A share that equals its limit passes, however the two were rounded.
constexpr double kRounding = 1e-12;
constexpr std::size_t kListedInGate = 10;

void add_share(Flags& flags, const char* name, const char* help, std::optional<double>& target) {
  flags.value({name, "RATE", help}, [name, &target](const std::string& text) {
    target = parse_share(text);
    if (!target) fail<UsageError>("{}: '{}' is not a share; write it like 0.05 or 5%", name, excerpt(text));
  });
}

std::string exact_percent(double share) {
  return fmt::format("{:g}%", 100 * share);
}

struct ShareGate {
  const char* flag;
  const char* figure;
  std::optional<double> limit;
  bool is_ceiling;
  std::optional<double> share;
  const char* if_absent;  // why there is no share
};

constexpr const char* kNoExamples = "no example has a route";

// A gate with nothing to measure fails, so that a wrong file cannot pass for a good router. Returns an empty
// text if it passes.
std::string share_shortfall(const ShareGate& gate) {
  if (!gate.limit) return "";
  if (!gate.share) return fmt::format("{}: {}, so there is nothing to measure", gate.flag, gate.if_absent);
  if ((gate.is_ceiling ? *gate.share - *gate.limit : *gate.limit - *gate.share) <= kRounding) return "";
  return fmt::format("{}: {} is {}, {} {}", gate.flag, gate.figure, exact_percent(*gate.share),
                     gate.is_ceiling ? "above" : "below", exact_percent(*gate.limit));
}

// Returns an empty text if no route falls short.
std::string recall_shortfall(double min_recall, std::vector<RouteScore> routes) {
  std::erase_if(routes, [&](const RouteScore& route) {
    return !route.recall || *route.recall + kRounding >= min_recall;
  });
  if (routes.empty()) return "";
  std::ranges::sort(routes, {}, [](const RouteScore& score) { return std::tie(*score.recall, score.route); });
  const auto describe = [](const RouteScore& route) {
    return fmt::format("'{}' ({} of {})", excerpt(route.route), percent(*route.recall), route.examples);
  };
  return fmt::format("--min-route-recall: the recall of {} is below {}: {}", counted(routes.size(), "route"),
                     exact_percent(min_recall), first_few(routes, kListedInGate, describe));
}

void warn_of_untested_routes(const Evaluation& scores, const RouterInfo& router) {
  std::set<std::string_view> tested;
  for (const RouteScore& route : scores.routes) {
    if (route.recall) tested.insert(route.route);
  }
  std::vector<std::string> names;
  for (const std::string& route : router.routes) {
    if (!tested.contains(route)) names.push_back(fmt::format("'{}'", excerpt(route)));
  }
  if (names.empty()) return;
  write_message(fmt::format("--min-route-recall says nothing of {} that the data has no example of: {}",
                            counted(names.size(), "route"),
                            first_few(names, kListedInGate, std::identity())));
}

}  // namespace

void add_score_gates(Flags& flags, ScoreGates& gates) {
  add_share(flags, "--min-routed-right", "Exit with 1 if routed right is below this, such as 0.9 or 90%",
            gates.min_routed_right);
  add_share(flags, "--min-stopped", "Exit with 1 if stopped is below this", gates.min_stopped);
  add_share(flags, "--max-wrong-among-routed", "Exit with 1 if wrong among routed is above this",
            gates.max_wrong_among_routed);
  add_share(flags, "--min-accuracy", "Exit with 1 if the accuracy is below this", gates.min_accuracy);
  add_share(flags, "--min-route-recall", "Exit with 1 if any route's recall is below this",
            gates.min_route_recall);
}

void add_change_gate(Flags& flags, std::optional<double>& max_changed) {
  add_share(flags, "--max-changed", "Exit with 1 if a larger share changes route, such as 0.02 or 2%",
            max_changed);
}

void enforce(const ScoreGates& gates, const Evaluation& scores, const RouterInfo& router) {
  const RoutingScores routing = routing_scores(scores.routing);
  const auto share = [](const std::optional<Rate>& rate) {
    return rate ? std::optional(rate->share) : std::nullopt;
  };
  std::vector<std::string> faults = {
      share_shortfall({"--min-routed-right", "routed right", gates.min_routed_right, false,
                       share(routing.routed_right), kNoExamples}),
      share_shortfall({"--min-stopped", "stopped", gates.min_stopped, false, share(routing.stopped),
                       "no example is labelled oos"}),
      share_shortfall({"--max-wrong-among-routed", "wrong among routed", gates.max_wrong_among_routed, true,
                       share(routing.wrong_among_routed), "no example was routed"}),
      share_shortfall({"--min-accuracy", "the accuracy", gates.min_accuracy, false,
                       scores.examples > 0 ? std::optional(scores.accuracy) : std::nullopt, kNoExamples})};
  if (gates.min_route_recall && scores.examples == 0) {
    faults.push_back(fmt::format("--min-route-recall: {}, so there is nothing to measure", kNoExamples));
  } else if (gates.min_route_recall) {
    warn_of_untested_routes(scores, router);
    faults.push_back(recall_shortfall(*gates.min_route_recall, scores.routes));
  }
  std::erase(faults, "");
  if (!faults.empty()) fail("{}", fmt::to_string(fmt::join(faults, "; ")));
}

void enforce(std::optional<double> max_changed, const Difference& difference) {
  if (!max_changed) return;
  // A request that the baseline lacks may have moved, for all that is known.
  const std::size_t doubtful = difference.changes.size() + difference.unmatched;
  const std::size_t all = difference.requests + difference.unmatched;
  const double share = static_cast<double>(doubtful) / static_cast<double>(all);
  if (share <= *max_changed + kRounding) return;
  fail("--max-changed: {} of {} changed route{} ({}), above {}", doubtful, counted(all, "request"),
       difference.unmatched > 0 ? " or lack a logged decision" : "", exact_percent(share),
       exact_percent(*max_changed));
}

}  // namespace turnout::cli
