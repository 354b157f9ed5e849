#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "turnout/examples.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout {

// Removals go first, so that a route can be replaced, then the new names, and then what is added.
struct Lesson {
  // Of routes that the router has, of new ones, or of none. One replaces any earlier example with its text.
  std::vector<Example> examples{};
  std::vector<RouteDetails>
      routes{};  // whatever they set replaces what a route had; a name makes a new route
  std::vector<std::string> remove_routes{};
  std::vector<Request> remove_examples{};  // whatever their case and spacing
  std::vector<std::int64_t> remove_ids{};  // as in Neighbour::example
  // Each route's present name and its new one. Routes that end up with one name are merged.
  std::vector<std::pair<std::string, std::string>> rename_routes{};
  std::optional<std::int64_t> time{};  // when the examples were given, in seconds since 1970; by default now
};

// A router that has learned the lesson, and shares the model and its large arrays with `router`. It keeps the
// calibration, the thresholds and any error budget, which was measured before the changes that
// RouterInfo::unfitted counts. The same lessons give the same version.
//
// The default method can learn any lesson. Latentgate with its linear probe, normstat and vecstat can add
// examples of routes, and add, rename and remove routes. Anything else throws a UsageError.
Router learn(const Router& router, const Lesson& lesson, const ProgressCallback& progress = {});

struct RefitOptions {
  // Labelled requests that the router has not learned. Without any, a fifth of its own examples is held out,
  // which takes two more fits.
  std::vector<Example> check{};
  std::vector<Example> validation{};  // as in TrainOptions
};

struct Refit {
  Router router;             // the refitted one if it was kept, and otherwise the one that was given
  bool kept = false;         // whether it was no worse, and keeps the error budget
  std::size_t held_out = 0;  // how many rows the two were compared on
  double before = 0;         // their accuracies, from 0 to 1
  double after = 0;
  std::string reason{};            // why it was not kept
  RoutingCounts routing_before{};  // what the two routers did with those rows
  RoutingCounts routing_after{};
};

// Fits a router of the default method again on the examples that it now has, and calibrates it. Throws a
// UsageError for another method, for a router that was saved without its examples' texts, and for one that
// was calibrated on validation examples if there are none now.
Refit refit(const Router& router, const RefitOptions& options = {}, const ProgressCallback& progress = {});

// The router's examples, in the order in which it got them, and its routes. Each example has the fields `id`,
// `origin` ("training", "learned", or "correction" if the router had it wrong) and, if it is known, `date`.
// Training on them keeps origin and date. Throws if the router was saved without its examples' texts.
Dataset export_dataset(const Router& router);

// Adds what the router in `file` has learned and `dataset` lacks, so that training on it loses nothing, and
// returns how many rows that is, with a route's details as one: none if the file is missing or is no router.
// They follow routes that the data has renamed. Throws, and changes nothing, if the data contradicts them or
// lacks their routes.
std::size_t add_learned(const std::filesystem::path& file, Dataset& dataset);

// The routes of `dataset` whose examples had a higher min_confidence in the router in `file`, with that
// figure.
std::map<std::string, double> lowered_guards(const std::filesystem::path& file, const Dataset& dataset);

}  // namespace turnout
