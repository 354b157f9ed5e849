// How a text is cut up for the router. A mean over many sentences is like none of them, so one private
// sentence must be read nearly alone, whatever parts it from its neighbours.
#pragma once

#include <string_view>
#include <vector>

#include "serving/screen/rule.h"

namespace turnout::serving::screen {

// Spans of a few kilobytes that cover `within`. They end at lines where they can, and otherwise overlap.
std::vector<Span> blocks_of(std::string_view text, Span within);

struct Piece {
  enum class Kind {
    kPassage,   // up to a hundred words; together they cover the text
    kClause,    // words with nothing but spaces between them
    kWindow,    // a few words from anywhere that is not a clause of the usual length
    kSentence,  // what a SentenceSearch made of a window
    kPhrase,    // a few words from within a sentence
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

  std::string_view text() const { return text_; }
  std::vector<Piece> passages() const;
  std::vector<Piece> clauses_and_windows() const;
  // Returns none unless `whole` has the length of a sentence.
  std::vector<Piece> phrases_of(const Piece& whole) const;
  // The window itself, and each that has one of its ends moved by so many words and could be a sentence.
  std::vector<Piece> with_an_end_moved(const Piece& window, std::size_t words) const;

 private:
  Piece piece(Piece::Kind kind, std::size_t first, std::size_t count) const;
  std::string_view gap_before(std::size_t word) const;

  std::string_view text_;
  std::vector<Span> words_;
};

}  // namespace turnout::serving::screen
