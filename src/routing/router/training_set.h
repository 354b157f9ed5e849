#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <vector>

#include "turnout/examples.h"

namespace turnout::routing {

enum class Origin : std::uint8_t { kExample, kDescription, kName, kRemoved };

// The rows to fit on, in an order and in folds that depend on their contents alone.
struct TrainingSet {
  struct Row {
    const Example* example;
    std::size_t id;
    Origin origin;
    std::size_t route;  // or kNoRoute
    int fold;
    std::size_t group;
    std::uint64_t rank = UINT64_MAX;  // never falls from row to row, and is about the same in any other set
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

  std::vector<std::string> routes;    // sorted
  std::vector<float> min_confidence;  // by route, or 0
  std::vector<RouteDetails> details;  // by route, as RouterInfo has them
  std::vector<bool> is_learned;       // by route: whether its name and description came from a lesson
  std::vector<Row> rows;

 private:
  void add_examples(std::span<const Example> examples);
  void assign_folds(unsigned seed);
  void add_details(std::span<const RouteDetails> given);

  std::list<Example> added_;
};

// These throw for a name that cannot be used, and for details that are out of range or of none of the sorted
// `routes`.
void check_route_name(const std::string& name, const Example& source);
void check_details(const RouteDetails& detail, std::span<const std::string> routes);

// Whether these details make a route where no example does. A bare demand for confidence beside examples does
// not: a slip in its name would leave the real route unguarded.
bool makes_a_route(const RouteDetails& detail, bool beside_examples);
// Copies whatever `given` sets, but for its description and tools.
void update_details(const RouteDetails& given, RouteDetails& kept);
// "resetPassword" or "billing/refund_2" as words, for a route that has nothing but its name.
std::string spelled_out(std::string_view name);

// Where a request comes among the rows, unless it is a near copy of an earlier one.
std::uint64_t rank_of(const Request& request);

// "data.jsonl:7", or the start of the text if it came from no file.
std::string place_of(const Example& example);

}  // namespace turnout::routing
