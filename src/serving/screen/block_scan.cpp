#include "serving/screen/block_scan.h"

#include <algorithm>
#include <array>

#include "base/utf8.h"

namespace turnout::serving::screen {
namespace {

constexpr std::size_t kShortMessageBytes = 300;
constexpr std::size_t kMaxRememberedMatches = 8;  // bounds the cache's memory
constexpr std::size_t kBytesPerPiece = 8;         // for the tokens around it
// From these probabilities on, a window may have cut through a private sentence, and an ordinary task may
// have a private phrase in it.
constexpr float kSuspectWindow = 0.03F;
constexpr float kSuspectSentence = 0.005F;

// What multiplies a piece's threshold. A fragment says less than a sentence, and a text has many more of
// them.
struct Factors {
  float whole;
  float fragment;
  float code;
};
// Indexed by Piece::Kind.
constexpr std::array<Factors, 5> kThresholdFactors{{
    {1, 1.6F, 2},        // a passage
    {1, 1.6F, 2},        // a clause
    {2.5F, 2.5F, 2},     // a window
    {1, 1.6F, 2},        // a sentence
    {2.5F, 2.5F, 2.5F},  // a phrase
}};

bool is_fragment(const Piece& piece) {
  constexpr std::size_t kMinSentenceWords = 5;
  return piece.kind == Piece::Kind::kWindow || piece.words < kMinSentenceWords;
}

}  // namespace

BlockScan::BlockScan(const Detector& detector, std::string_view block, Part::Kind kind, bool is_whole)
    : detector_(detector),
      kind_(kind),
      is_whole_(is_whole),
      key_(cache_key(block, 2 * static_cast<std::uint64_t>(kind) + (is_whole ? 1 : 0))) {
  if (std::optional<std::vector<Match>> known = detector.blocks_.find(key_)) {
    matches_ = *std::move(known);
    return;
  }
  const std::string& text = plain_.emplace(block).text();
  // The part as it was sent has been searched already.
  if (text != block) {
    for (const auto& [name, span] : detector.patterns_.find(text, text.size()))
      add_match(Match::Cause::kPattern, name, span);
  }
  if (detector.rule_.checks.has(Check::kLanguage)) {
    const bool is_short = kind == Part::Kind::kMessage && is_whole && text.size() <= kShortMessageBytes;
    for (const Span& span : detector.languages_.foreign_in(text, is_short))
      add_match(Match::Cause::kUnreadable, name_of(Check::kLanguage), span);
  }
  enqueue(pieces_.emplace(text).passages());
  if (detector.rule_.sentence_threshold) enqueue(pieces_->clauses_and_windows());
  search_.emplace(*pieces_, *detector.scorer_, detector.rescorer_);
  if (waiting_.empty()) finish();
}

void BlockScan::enqueue(const std::vector<Piece>& pieces) {
  for (const Piece& piece : pieces) {
    // A lone word of a setting or a schema is a name, and not a subject.
    const bool is_name = piece.words == 1 && kind_ == Part::Kind::kDefinition;
    if (!is_name && piece.span.size() > 0 && seen_.emplace(piece.span, piece.kind).second)
      waiting_.push_back(piece);
  }
}

// Splits a piece that has more tokens than the router reads.
void BlockScan::enqueue_halves(const Piece& piece) {
  const std::string_view text = piece.span.in(plain_->text());
  std::size_t middle = utf8_prefix(text, text.size() / 2).size();
  if (const std::size_t space = text.rfind(' ', middle); space != text.npos && space > middle / 2)
    middle = space;
  if (middle == 0) return;
  Piece first = piece;
  Piece second = piece;
  first.span.end = second.span.begin = piece.span.begin + middle;
  enqueue({first, second});
}

void BlockScan::refine(const Piece& piece, float probability) {
  if (!detector_.rule_.sentence_threshold) return;
  if (piece.kind == Piece::Kind::kWindow && probability >= kSuspectWindow && !has_symbols(piece))
    search_->start_from(piece);
  const bool is_sentence = piece.kind == Piece::Kind::kClause || piece.kind == Piece::Kind::kPassage;
  if (is_sentence && probability >= kSuspectSentence && kind_ != Part::Kind::kDefinition)
    enqueue(pieces_->phrases_of(piece));
}

bool BlockScan::is_message(const Piece& piece) const {
  return kind_ == Part::Kind::kMessage && is_whole_ && piece.span.size() == plain_->text().size();
}

// Whether symbols of code are in the piece or touch it. In a file or a tool's result it is enough that they
// are near, since a sentence there is most often a string of the program's.
bool BlockScan::has_symbols(const Piece& piece) const {
  const std::size_t reach = kind_ == Part::Kind::kData ? 48 : 2;
  const Span wider{piece.span.begin - std::min(piece.span.begin, reach), piece.span.end + reach};
  return wider.in(plain_->text()).find_first_of("{}[]()=_`") != std::string_view::npos;
}

bool BlockScan::is_code(const Piece& piece) const {
  return kind_ == Part::Kind::kDefinition ||
         ((is_fragment(piece) || kind_ == Part::Kind::kData) && has_symbols(piece));
}

float BlockScan::threshold_of(const Piece& piece) const {
  const Rule& rule = detector_.rule_;
  if (is_message(piece) || !rule.sentence_threshold) return rule.threshold;
  const Factors& factors = kThresholdFactors.at(static_cast<std::size_t>(piece.kind));
  const float factor = is_code(piece) ? factors.code : is_fragment(piece) ? factors.fragment : factors.whole;
  // The cap keeps a high setting within reach of a probability.
  return std::min(*rule.sentence_threshold * factor, (1 + *rule.sentence_threshold) / 2);
}

std::size_t BlockScan::step(std::size_t bytes) {
  std::size_t taken = waiting_.empty() ? 0 : read_some(bytes);
  while (taken < bytes && !search_->is_done()) {
    const auto [bytes_read, sentence] = search_->step();
    taken += bytes_read + kBytesPerPiece;
    if (sentence) enqueue({*sentence});
  }
  if (waiting_.empty() && search_->is_done()) finish();
  return taken;
}

std::size_t BlockScan::read_some(std::size_t bytes) {
  std::vector<Piece> batch;
  std::vector<std::string_view> texts;
  std::size_t taken = 0;
  for (; !waiting_.empty() && taken < bytes; waiting_.pop_front()) {
    taken += texts.emplace_back(batch.emplace_back(waiting_.front()).span.in(plain_->text())).size() +
             kBytesPerPiece;
  }
  const std::vector<RouteScorer::Reading> readings = detector_.scorer_->read(texts);

  std::vector<std::pair<std::size_t, float>> suspects;
  std::vector<std::string_view> suspect_texts;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const float probability = readings[i].probability(detector_.is_sought_);
    if (readings[i].is_truncated) enqueue_halves(batch[i]);
    refine(batch[i], probability);
    if (probability < threshold_of(batch[i])) continue;
    suspects.emplace_back(i, probability);
    suspect_texts.push_back(texts[i]);
  }
  const std::vector<std::vector<float>> vectors = detector_.scorer_->embed(suspect_texts);
  for (std::size_t at = 0; at < suspects.size(); ++at) {
    const auto [i, probability] = suspects[at];
    const Rescorer::Weights weights =
        readings[i].is_exact_match ? Rescorer::Weights() : detector_.rescorer_.weigh(texts[i], vectors[at]);
    const float of_piece = is_code(batch[i]) ? weights.of_code : weights.of_prose;
    const float score = probability * (is_message(batch[i]) ? weights.of_message : of_piece);
    if (score >= threshold_of(batch[i]))
      hits_.push_back({batch[i].span, score, batch[i].kind == Piece::Kind::kPassage});
    taken += texts[i].size();
  }
  return taken;
}

void BlockScan::add_match(Match::Cause cause, std::string_view detail, Span span, float score) {
  const Span source = plain_->in_source(span);
  matches_.push_back({.cause = cause,
                      .detail = std::string(detail),
                      .begin = source.begin,
                      .end = source.end,
                      .score = score,
                      .fingerprint = fingerprint_of(detail, span.in(plain_->text()))});
}

// Pieces that overlap are one match. A passage stays apart from them, so that clearing a sentence does not
// clear what else its passage may hold.
void BlockScan::finish() {
  std::ranges::sort(hits_, {}, [](const Hit& hit) { return std::pair(hit.is_passage, hit.span); });
  for (std::size_t i = 0; i < hits_.size();) {
    Hit joined = hits_[i];
    for (++i; i < hits_.size() && !hits_[i].is_passage && hits_[i].span.begin < joined.span.end; ++i) {
      joined.span.end = std::max(joined.span.end, hits_[i].span.end);
      joined.score = std::max(joined.score, hits_[i].score);
    }
    add_match(Match::Cause::kRoute, detector_.rule_.route, joined.span, joined.score);
  }
  if (matches_.size() <= kMaxRememberedMatches) detector_.blocks_.put(key_, matches_);
  search_.reset();
  pieces_.reset();
  plain_.reset();
}

}  // namespace turnout::serving::screen
