#pragma once

#include <set>

#include "serving/store/records.h"

namespace turnout::serving {

class NormalizedText;

// What is to be erased, or has been. A text is found inside a longer one, by whole words and as a
// NormalizedText, also where it runs across messages or round a block in tags. It is found by hashes, so that
// a router's log can go on finding it without keeping it.
class Erasure {
 public:
  Erasure() = default;  // of nothing
  // These throw a UsageError for a blank text.
  Erasure(const std::string& text);
  Erasure(const char* text) : Erasure(std::string(text)) {}
  // Erases that decision's request, the feedback given on it, and requests that repeat or continue it.
  static Erasure of_decision(const LoggedDecision& decision);

  // Adds another way in which the text may be stored. A blank one is ignored.
  void add_text(std::string_view text);
  // Adds what a change of the kind kErase has erased.
  void add(const StoredChange& record);
  // The change of the kind kErase that records an erasure of one text or decision.
  StoredChange record() const;

  bool empty() const { return keys_.empty() && digests_.empty() && decisions_.empty(); }

  bool matches_decision(const std::string& id) const { return decisions_.contains(id); }
  bool matches(const Request& request) const;
  bool matches_text(std::string_view text) const;
  // For a text of which only the text_key() is known.
  bool matches_key(std::int64_t key) const { return keys_.contains(key); }
  // Returns whether it had something to erase.
  bool erase_from(StoredChange& change) const;

 private:
  bool is_in(const NormalizedText& text) const;
  bool runs_into_cut(std::string_view message) const;

  std::set<std::int64_t> keys_;
  std::set<TextDigest> digests_;
  std::set<std::string> decisions_;  // their ids
  std::vector<std::string> texts_;   // normalized; only those that were given in full
};

}  // namespace turnout::serving
