// What a text leaves in a router besides its own row: hashes of its words, and its tokens in its route's set.
// Those that no other row has go with it. That can be told only if the router has its examples' texts.
#pragma once

#include <memory>
#include <vector>

#include "routing/training/update_plan.h"

namespace turnout::routing {

class VocabularyPruner {
 public:
  // Of the texts that the plan removes, and does not add again. The state outlives it.
  VocabularyPruner(const Router::State& state, const UpdatePlan& plan);

  // The router's, without the words that only those texts had.
  std::shared_ptr<const Lexicon> lexicon() const;
  // For HeadUpdate::forgotten.
  std::vector<std::vector<std::int32_t>> token_ids() const;

 private:
  const Router::State& state_;
  std::vector<std::size_t> leaving_;
  std::vector<std::vector<std::size_t>> staying_;  // by route, and then those of none
};

}  // namespace turnout::routing
