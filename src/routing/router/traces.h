// What a text leaves in a router besides its own row: hashes of its words, and its tokens in its route's set.
// Those that no other row has go with it. That can be told only if the router has its examples' texts.
#pragma once

#include <memory>
#include <vector>

#include "routing/router/lesson_plan.h"

namespace turnout::routing {

class Traces {
 public:
  // Of the texts that the plan removes, and does not add again. The state outlives it.
  Traces(const Router::State& state, const LessonPlan& plan);

  // The router's, without the words that only those texts had.
  std::shared_ptr<const Lexicon> lexicon() const;
  // For Revision::forgotten.
  std::vector<std::vector<std::int32_t>> symbols() const;

 private:
  const Router::State& state_;
  std::vector<std::size_t> leaving_;
  std::vector<std::vector<std::size_t>> staying_;  // by route, and then those of none
};

}  // namespace turnout::routing
