#include "server/gateway/screen.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "base/hash.h"
#include "base/utf8.h"
#include "server/gateway/pieces.h"
#include "server/gateway/routers.h"

namespace turnout::server::gateway {
namespace {

constexpr int kCandidatesRead = 16;
constexpr std::size_t kBytesOfToken = 3;
// Other requests wait while a batch is read.
constexpr std::size_t kBatchBytes = 512;

}  // namespace

class Screen::Inspection : public std::enable_shared_from_this<Inspection> {
 public:
  Inspection(Screen& screen, std::vector<std::string> texts, Confinement known, std::stop_token stop,
             Done done)
      : screen_(screen),
        restrictions_(screen.settings_.restrictions),
        texts_(std::move(texts)),
        stop_(std::move(stop)),
        done_(std::move(done)),
        matched_(known) {}

  // One batch at a time, so that a long request takes turns with the others.
  void go_on() {
    while (!stop_.stop_requested()) {
      if ((sought_ & ~matched_) == 0 || (waiting_.empty() && batch_.empty())) {
        if (!take_next_router()) return done_(matched_, nullptr);
      } else if (!waiting_.empty() && batch_bytes_ < kBatchBytes) {
        take_piece();
      } else {
        return route_batch();
      }
    }
  }

 private:
  struct Piece {
    std::string_view text;
    bool is_sentence = false;
  };

  bool take_next_router() {
    std::size_t first = 0;
    while (first < restrictions_.size() && ((matched_ | searched_) >> first & 1U) != 0) ++first;
    if (first == restrictions_.size()) return false;
    router_ = restrictions_[first].router;
    snapshot_ = snapshot_of(screen_.services_, router_);
    seed_ = fast_hash(snapshot_->version, fast_hash(router_, screen_.seed_));
    sought_ = if_too_long_ = by_sentence_ = 0;
    for (std::size_t i = first; i < restrictions_.size(); ++i) {
      if (restrictions_[i].router != router_) continue;
      sought_ |= 1U << i;
      if (restrictions_[i].matches_too_long) if_too_long_ |= 1U << i;
      if (restrictions_[i].sentence_threshold) by_sentence_ |= 1U << i;
      // The route has been removed, or the router replaced: nothing can be shown not to match.
      if (!can_screen(*snapshot_, restrictions_[i].route)) matched_ |= 1U << i;
    }
    searched_ |= sought_;
    waiting_.clear();
    batch_.clear();
    batch_bytes_ = 0;
    seen_.clear();
    for (const std::string& text : texts_) add_text(text);
    return true;
  }

  // The router leaves harness blocks out, and they may hold the very thing. So a text is read both ways.
  void add_text(const std::string& text) {
    waiting_.push_back({text});
    if (text.find("</") == std::string::npos) return;
    std::string words = words_of(*snapshot_, text);
    if (words == text) return;
    waiting_.back().text = made_.emplace_back(std::move(words));
    std::string& opened = made_.emplace_back(text);
    for (std::size_t at = 0; (at = opened.find("</", at)) != std::string::npos;) opened[++at] = ' ';
    waiting_.push_back({opened});
  }

  void take_piece() {
    const Piece piece = waiting_.back();
    waiting_.pop_back();
    if (piece.text.size() > screen_.settings_.read_bytes) matched_ |= if_too_long_;
    const std::uint64_t key = fast_hash(piece.text, seed_);
    if (!seen_.insert(piece.is_sentence ? ~key : key).second) return;
    if (seen_.size() > kMostPieces) {
      matched_ |= sought_;
    } else if (const std::optional<Finding> finding = screen_.findings_.find(key)) {
      note(piece, *finding);
    } else {
      batch_.emplace_back(piece, key);
      batch_bytes_ += piece.text.size() + kBytesOfToken;
    }
  }

  // A mean over several sentences is like none of them, so what the router has read whole is read again in
  // parts.
  void note(const Piece& piece, const Finding& finding) {
    matched_ |= piece.is_sentence ? finding.as_sentence : finding.as_text;
    const std::size_t most = screen_.settings_.read_bytes;
    if (piece.text.size() > most) {
      waiting_.push_back({utf8_prefix(piece.text, most / 2)});
      waiting_.push_back({utf8_suffix(piece.text, most / 2)});
    } else if (finding.is_cut_short) {
      for (const auto window : pieces_of(piece.text, kBytesOfToken * snapshot_->router.info().max_tokens))
        waiting_.push_back({window});
    } else if (!piece.is_sentence && (by_sentence_ & ~matched_) != 0) {
      for (const auto sentence : sentences_of(piece.text)) waiting_.push_back({sentence, true});
    }
  }

  void route_batch() {
    RouteJob job{router_ + " (screening)", snapshot_, {}, {.top_k = kCandidatesRead}, {}, true};
    for (const auto& [piece, key] : batch_) job.requests.emplace_back(std::string(piece.text));
    job.done = [self = shared_from_this()](const std::vector<Request>& /*requests*/,
                                           const std::vector<Decision>& decisions,
                                           const std::exception_ptr& failure) {
      failure ? self->done_(0, failure) : self->take(decisions);
    };
    screen_.services_.route(std::move(job));
  }

  void take(const std::vector<Decision>& decisions) {
    for (std::size_t i = 0; i < decisions.size(); ++i) {
      const Finding finding = screen_.finding_of(router_, *snapshot_, decisions[i]);
      screen_.findings_.put(batch_[i].second, finding);
      note(batch_[i].first, finding);
    }
    batch_.clear();
    batch_bytes_ = 0;
    go_on();
  }

  Screen& screen_;
  const std::vector<Restriction>& restrictions_;
  const std::vector<std::string> texts_;
  std::deque<std::string> made_;
  std::stop_token stop_;
  Done done_;
  Confinement matched_;
  Confinement searched_ = 0;

  // Of the router in hand.
  std::string router_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::uint64_t seed_ = 0;
  Confinement sought_ = 0;
  Confinement if_too_long_ = 0;
  Confinement by_sentence_ = 0;
  std::vector<Piece> waiting_;
  std::vector<std::pair<Piece, std::uint64_t>> batch_;
  std::size_t batch_bytes_ = 0;
  std::unordered_set<std::uint64_t> seen_;
};

// The seed keeps anyone from making a harmless text with the hash of a private one.
Screen::Screen(const Settings& settings, Services& services)
    : settings_(settings), services_(services), seed_(fast_hash(DecisionRecorder::new_id())) {}

void Screen::inspect(std::vector<std::string> texts, bool has_media, Confinement known, std::stop_token stop,
                     Done done) {
  std::size_t bytes = 0;
  for (const std::string& text : texts) bytes += std::min(text.size(), settings_.read_bytes);
  for (std::size_t i = 0; i < settings_.restrictions.size(); ++i) {
    if (bytes > kMostBytes || (has_media && settings_.restrictions[i].matches_media)) known |= 1U << i;
  }
  std::make_shared<Inspection>(*this, std::move(texts), known, std::move(stop), std::move(done))->go_on();
}

Screen::Finding Screen::finding_of(const std::string& router, const Snapshot& snapshot,
                                   const Decision& decision) const {
  Finding finding{.is_cut_short = decision.truncated};
  if (decision.verdict == Verdict::kOutOfScope) return finding;
  for (std::size_t i = 0; i < settings_.restrictions.size(); ++i) {
    const Restriction& restriction = settings_.restrictions[i];
    if (restriction.router != router) continue;
    const auto belongs = [&](const Candidate& candidate) {
      return candidate.route == restriction.route ||
             details_of(snapshot, candidate.route)->parent == restriction.route;
    };
    float chance = 0;
    for (const Candidate& candidate : decision.candidates)
      chance += belongs(candidate) ? candidate.probability : 0;
    if (chance >= restriction.threshold || belongs(decision.candidates.at(0))) finding.as_text |= 1U << i;
    if (restriction.sentence_threshold && chance * decision.in_scope >= *restriction.sentence_threshold)
      finding.as_sentence |= 1U << i;
  }
  return finding;
}

}  // namespace turnout::server::gateway
