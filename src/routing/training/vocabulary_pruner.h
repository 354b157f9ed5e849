// Besides its row, a text leaves its words in the spelling lexicon and its tokens in its route's set. When it
// is removed, those that no other row has go too. That needs the texts of the router's examples.
#pragma once

#include <memory>
#include <vector>

#include "routing/training/update_plan.h"

namespace turnout::routing {

class VocabularyPruner {
 public:
  // Prunes for the texts that the plan removes and does not add again. The state outlives this.
  VocabularyPruner(const Router::State& state, const UpdatePlan& plan);

  // The router's lexicon, without the words that only those texts had.
  std::shared_ptr<const Lexicon> lexicon() const;
  // By route, the tokens that only those texts had.
  std::vector<std::vector<std::int32_t>> dropped_tokens() const;

 private:
  const Router::State& state_;
  std::vector<std::size_t> leaving_;
  std::vector<std::vector<std::size_t>> staying_;  // the other rows by route, with the negatives last
};

}  // namespace turnout::routing
