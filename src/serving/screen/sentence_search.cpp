#include "serving/screen/sentence_search.h"

#include <algorithm>
#include <array>

namespace turnout::serving::screen {

SentenceSearch::Step SentenceSearch::step() {
  constexpr std::array<std::size_t, 5> kWordsOfMove{2, 2, 2, 1, 1};
  // Of two spans that are as like an example, the longer has more of the sentence.
  constexpr float kBonusOfWord = 0.005F;
  auto& [best, moves] = searches_.front();
  Step step;
  if (!rescorer_.is_fitted() || moves == kWordsOfMove.size()) {
    step.sentence = best;
    step.sentence->kind = Piece::Kind::kSentence;
    searches_.pop_front();
    return step;
  }
  const std::vector<Piece> tries = pieces_.with_an_end_moved(best, kWordsOfMove.at(moves++));
  std::vector<Span> spans;
  std::vector<std::string_view> texts;
  for (const Piece& piece : tries) {
    if (similarity_.contains(piece.span)) continue;
    spans.push_back(piece.span);
    step.bytes += texts.emplace_back(piece.span.in(pieces_.text())).size();
  }
  const std::vector<std::vector<float>> vectors = scorer_.embed(texts);
  for (std::size_t i = 0; i < spans.size(); ++i) similarity_[spans[i]] = rescorer_.similarity(vectors[i]);
  best = std::ranges::max(tries, {}, [&](const Piece& piece) {
    return similarity_.at(piece.span) + kBonusOfWord * static_cast<float>(piece.words);
  });
  return step;
}

}  // namespace turnout::serving::screen
