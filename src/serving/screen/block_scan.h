#pragma once

#include <deque>
#include <optional>
#include <set>

#include "serving/screen/decoding.h"
#include "serving/screen/detector.h"
#include "serving/screen/sentence_search.h"

namespace turnout::serving::screen {

// One block of a text being read by one detector, a few pieces at a time. A block that the detector has read
// lately is done at once, so a conversation costs only its new turns.
class BlockScan {
 public:
  // `is_whole` says that the block is all of its part. The detector outlives this.
  BlockScan(const Detector& detector, std::string_view block, Part::Kind kind, bool is_whole);

  bool is_done() const { return !plain_; }
  // Runs the model on about `bytes` of text. Returns how many bytes it read.
  std::size_t step(std::size_t bytes);
  // Complete once it is done. Their spans are offsets into the block.
  const std::vector<Match>& matches() const { return matches_; }

 private:
  struct Hit {
    Span span;
    float score;
    bool is_passage;
  };

  std::size_t read_some(std::size_t bytes);
  void enqueue(const std::vector<Piece>& pieces);
  void enqueue_halves(const Piece& piece);
  void refine(const Piece& piece, float probability);
  bool is_message(const Piece& piece) const;
  bool has_symbols(const Piece& piece) const;
  bool is_code(const Piece& piece) const;
  float threshold_of(const Piece& piece) const;
  void add_match(Match::Cause cause, std::string_view detail, Span span, float score = 1);
  void finish();

  const Detector& detector_;
  const Part::Kind kind_;
  const bool is_whole_;
  const std::uint64_t key_;
  std::optional<PlainText> plain_;
  std::optional<Pieces> pieces_;
  std::deque<Piece> waiting_;
  std::optional<SentenceSearch> search_;
  std::set<std::pair<Span, Piece::Kind>> seen_;
  std::vector<Hit> hits_;
  std::vector<Match> matches_;
};

}  // namespace turnout::serving::screen
