// Where nothing parts sentences, a window cuts through them: half of a private one looks harmless, and the
// end of a harmless one can look private. So a window's ends are moved for as long as that makes it more like
// one of the router's examples, of whatever route.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "serving/screen/pieces.h"
#include "serving/screen/rescorer.h"

namespace turnout::serving::screen {

class SentenceSearch {
 public:
  // The arguments outlive this.
  SentenceSearch(const Pieces& pieces, const RouteScorer& scorer, const Rescorer& rescorer)
      : pieces_(pieces), scorer_(scorer), rescorer_(rescorer) {}

  void start_from(const Piece& window) { searches_.push_back({window}); }
  bool is_done() const { return searches_.empty(); }

  struct Step {
    std::size_t bytes = 0;  // that the model read
    std::optional<Piece> sentence{};
  };
  // Makes one move of the first search.
  Step step();

 private:
  struct Search {
    Piece best;
    std::size_t moves = 0;
  };

  const Pieces& pieces_;
  const RouteScorer& scorer_;
  const Rescorer& rescorer_;
  std::deque<Search> searches_;
  std::map<Span, float> similarity_;  // neighbouring searches try the same spans
};

}  // namespace turnout::serving::screen
