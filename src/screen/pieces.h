// How a text is cut up for the router. A mean over many sentences is like none of them, so one private
// sentence must be read nearly alone, whatever parts it from its neighbours.
#pragma once

#include <string_view>
#include <vector>

#include "screen/rule.h"

namespace turnout::screen {

// Spans of a few kilobytes that cover `within`. They end at lines where they can, and otherwise overlap.
std::vector<Span> blocks_of(std::string_view text, Span within);

struct Piece {
  enum class Kind {
    kPassage,  // up to a hundred words; together they cover the text
    kClause,   // words with nothing but spaces between them
    kWindow,   // a few words from anywhere that is not a clause of the usual length
  };

  Span span;
  Kind kind;
  std::size_t first_word = 0;
  std::size_t words = 0;
};

class Pieces {
 public:
  // `text` is valid UTF-8, and outlives this.
  explicit Pieces(std::string_view text);

  std::vector<Piece> passages() const;
  std::vector<Piece> clauses_and_windows() const;
  // Windows of other lengths and places, of which one may fit a sentence that `window` only touches.
  std::vector<Piece> around(const Piece& window) const;

 private:
  Piece piece(Piece::Kind kind, std::size_t first, std::size_t count) const;
  std::string_view gap_before(std::size_t word) const;

  std::string_view text_;
  std::vector<Span> words_;
};

}  // namespace turnout::screen
