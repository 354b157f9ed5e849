#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "serving/screen/block_scan.h"

namespace turnout::serving::screen {

// One request being read in short steps, by one detector.
class Screening {
 public:
  struct Options {
    std::size_t read_bytes = SIZE_MAX;  // a longer text is too long, and only its ends are read
    bool is_thorough = false;           // or else it stops soon after the first match that counts
    std::function<bool(const std::string& fingerprint)> is_cleared{};
  };
  static constexpr std::size_t kMaxMatches = 1000;

  // The detector and the parts outlive this.
  Screening(const Detector& detector, const std::vector<Part>& parts, Options options);

  // Takes some tens of milliseconds at most. Returns whether there is more to do.
  bool step();
  // Includes the matches that are cleared.
  const std::vector<Match>& matches() const { return matches_; }
  bool has_matched() const { return has_matched_; }
  // The bytes of the parts that have lately been read whole without a match, and are not read again.
  std::size_t remembered_bytes() const { return remembered_bytes_; }

 private:
  // A part's text, or one that was encoded in it.
  struct Text {
    std::size_t part;
    std::shared_ptr<const std::string> decoded{};
    std::optional<Span> source{};  // of `decoded`, in the part
    int depth = 0;
  };
  struct Block {
    Text text;
    Span span;
    bool is_whole;
  };

  std::string_view view_of(const Text& text) const;
  void open(const Text& text);
  void open_span(const Text& text, Span span);
  void add(const Text& text, Match match);
  void add_unread(const Text& text, Check check, Span span, std::string fingerprint = "");
  bool has_seen_enough() const;
  std::uint64_t key_of(const Part& part) const;
  void remember_harmless();

  const Detector& detector_;
  const std::vector<Part>& parts_;
  const Options options_;
  std::deque<Text> texts_;
  std::deque<Block> blocks_;
  std::optional<BlockScan> scan_;  // of the first block
  std::vector<Match> matches_;
  std::vector<bool> is_new_and_harmless_;  // so far, by part
  std::size_t remembered_bytes_ = 0;
  bool has_matched_ = false;
  std::size_t first_part_matched_ = 0;
  std::size_t blocks_since_match_ = 0;
};

}  // namespace turnout::serving::screen
