#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <vector>

#include "routing/format/example_store.h"
#include "turnout/examples.h"

namespace turnout::routing {

// The rows to fit on, in an order and in folds that depend on their contents alone.
struct TrainingSet {
  struct Row {
    const Example* example;
    std::size_t id;
    Origin origin;
    std::size_t route;  // kNoRoute for a negative
    int fold;
    std::size_t group;
    std::uint64_t rank = UINT64_MAX;  // its group's shuffle_key(), which never falls from row to row
    Draw draw = Draw::kNone;
    bool is_model_labelled = false;
  };

  // Throws if there are fewer than two routes, or one has an unusable name or nothing to learn from.
  // `examples` outlives the set.
  TrainingSet(std::span<const Example> examples, std::span<const RouteDetails> given, unsigned seed = 0);
  TrainingSet(const TrainingSet&) = delete;
  TrainingSet& operator=(const TrainingSet&) = delete;

  // Adds a row that is never held out.
  void add_text(std::string text, std::size_t route, Origin origin);
  // kNoRoute for a negative. Throws for a route that the set lacks.
  std::size_t route_of(const Example& example) const;
  // The rows, as a router stores them.
  ExampleStore to_store() const;

  std::vector<std::string> routes;    // sorted
  std::vector<RouteDetails> details;  // by route, as RouterInfo has them
  std::vector<bool> is_learned;       // by route: whether its name and description came from a lesson
  std::vector<Row> rows;
  std::size_t discounted = 0;  // copies of random rows that are no longer counted as such

 private:
  void add_examples(std::span<const Example> examples);
  void discount_doubled_sample();
  void assign_folds(unsigned seed);
  void add_details(std::span<const RouteDetails> given);

  std::list<Example> added_;
};

// Orders the rows, except that near copies move up to the first of them. It hashes the exact bytes, unlike
// hash_of(), and says nothing about whether two texts are the same.
std::uint64_t shuffle_key(const Request& request);

}  // namespace turnout::routing
