// What the examples nearest to a query say of its best route. Confidence and certainty are fitted on this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "routing/heads/default/example_memory.h"

namespace turnout::routing {

// How the query lies among the nearest examples of one route.
struct RouteFit {
  float explained = 0;  // the length of the part of the query that they span, from 0 to 1
  float closeness = 0;  // their mean cosine to the nearest of the others; a close-knit route demands more
};

// `nearest` is nearest first, and `cosines` is what cosines_among() gives for it.
RouteFit route_fit(std::span<const ExampleIndex::Match> nearest, std::span<const float> cosines,
                   std::size_t route);

// Kernel ridge regression on the nearest rows, solved for this one query: each row's coefficient. With
// one-hot targets, a route's prediction is the sum of its rows'.
std::vector<double> ballots_of(std::span<const ExampleIndex::Match> nearest, std::span<const float> cosines);

// What the rows of no route would get of a vote among the nearest rows of either kind.
float vote_of_negatives(const ExampleMemory& memory, std::span<const ExampleIndex::Match> examples,
                        std::span<const ExampleIndex::Match> negatives);

// How much nearer the route's nearest example is than any other route's.
float lead_in_cosine(std::span<const ExampleIndex::Match> nearest, std::size_t route);

// From -1 to 1: whether the tokens that only one of the two routes uses are the first's. Opposites, such as
// switching on and off, have nearly the same vectors, and differ in a word.
float lead_in_tokens(const ExampleMemory& memory, std::span<const std::int32_t> token_ids, std::size_t route,
                     std::size_t rival);

}  // namespace turnout::routing
