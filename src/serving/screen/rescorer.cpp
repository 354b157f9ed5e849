#include "serving/screen/rescorer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/hash.h"
#include "base/utf8.h"
#include "embedded/screen.h"
#include "inference/kernels/dispatch.h"
#include "routing/linalg/solvers.h"
#include "routing/router/view.h"
#include "serving/screen/pieces.h"

namespace turnout::serving::screen {
namespace {

// Model-written, with a text on each line.
constexpr std::array kBackground{embedded::screen::kCodeTxt, embedded::screen::kMathsTxt,
                                 embedded::screen::kProseTxt, embedded::screen::kToolsTxt};

float cosine(std::span<const float> a, std::span<const float> b) {
  return inference::kernels::active().dot(a.data(), b.data(), a.size());
}

// Returns as many texts as fit in `budget` bytes, which bounds the time of a start: corrections first, and
// then a sample that a few more rows hardly change.
std::vector<std::string> sample_of(const routing::ExampleStore& examples, const std::vector<bool>& is_sought,
                                   bool of_route, std::size_t budget) {
  constexpr std::size_t kMaxTextBytes = 400;
  constexpr std::size_t kBytesPerText = 16;
  const std::vector<std::int32_t> routes = examples.routes();
  const std::vector<routing::Origin> origins = examples.origins();
  const std::vector<std::int64_t> hashes = examples.hashes();
  const std::vector<routing::ExampleStore::Identity> identities = examples.identities();
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < routes.size(); ++row) {
    const bool is_text =
        origins[row] == routing::Origin::kExample || origins[row] == routing::Origin::kDescription;
    if (is_text && (routes[row] >= 0 && is_sought[routes[row]]) == of_route) rows.push_back(row);
  }
  std::ranges::sort(
      rows, {}, [&](std::size_t row) { return std::pair(!identities[row].history.learned, hashes[row]); });
  std::vector<std::string> texts;
  for (std::size_t i = 0, bytes = 0; i < rows.size() && bytes < budget; ++i) {
    const Request request = examples.request(rows[i]);
    bytes += texts.emplace_back(utf8_prefix(routing::text_of(request), kMaxTextBytes)).size() + kBytesPerText;
  }
  return texts;
}

}  // namespace

Rescorer::Rescorer(const RouteScorer& scorer, const std::vector<bool>& is_sought, const Rescorer* earlier) {
  constexpr std::size_t kRouteBytes = 48 << 10;
  constexpr std::size_t kOtherBytes = 80 << 10;
  constexpr std::size_t kMaxLeftOut = 100;
  const routing::ExampleStore& examples = routing::examples_of(scorer.router());
  if (!examples.has_texts()) return;
  // Two models, or two ways of reading, give one text different vectors.
  const std::array<std::string_view, 1> probe{"a text 1"};
  const std::vector<float> sign = scorer.embed(probe).at(0);
  model_ = fast_hash({reinterpret_cast<const char*>(sign.data()), sign.size() * sizeof(float)});
  if (earlier != nullptr && earlier->model_ != model_) earlier = nullptr;

  add(scorer, sample_of(examples, is_sought, true, kRouteBytes), Side::kRoute, earlier);
  const std::size_t own = rows_.size();
  if (own == 0) return;
  const std::vector<std::string> others = sample_of(examples, is_sought, false, kOtherBytes);
  add(scorer, others, Side::kOtherRoute, earlier);
  examples_ = rows_.size();
  add(scorer, fragments_of_nearest(others), Side::kOtherRoute, earlier);
  for (const std::string_view kind : kBackground)
    add_background(scorer, is_sought, kind, Side::kBackground, earlier);
  add_background(scorer, is_sought, embedded::screen::kInstructionsTxt, Side::kInstruction, earlier);
  for (const Row& row : rows_) tf_idf_.count(row.text);
  for (Row& row : rows_) row.terms = tf_idf_.terms_of(row.text);

  std::vector<float> votes(std::min(own, kMaxLeftOut));
  for (std::size_t row = 0; row < votes.size(); ++row)
    votes[row] = evidence_of(*rows_[row].vector, rows_[row].terms, &rows_[row]).vote;
  std::ranges::sort(votes);
  usual_vote_ = std::clamp(votes[votes.size() / 2], 0.01F, 1.F);
}

void Rescorer::add(const RouteScorer& scorer, const std::vector<std::string>& texts, Side side,
                   const Rescorer* earlier) {
  std::vector<std::string_view> unseen;
  for (const std::string& text : texts) {
    const std::uint64_t key = cache_key(text);
    if (earlier != nullptr && earlier->vectors_.contains(key))
      vectors_.emplace(key, earlier->vectors_.at(key));
    if (vectors_.emplace(key, nullptr).second) unseen.push_back(text);
  }
  std::vector<std::vector<float>> made = scorer.embed(unseen);
  for (std::size_t i = 0; i < unseen.size(); ++i)
    vectors_[cache_key(unseen[i])] = std::make_shared<const std::vector<float>>(std::move(made[i]));
  for (const std::string& text : texts) rows_.push_back({vectors_.at(cache_key(text)), side, text});
}

// For each of the last `count` rows, its cosine to the nearest of the route's, which are the first.
std::vector<float> Rescorer::similarities_of_last(std::size_t count) const {
  std::vector<float> similarities(count, -1);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t row = 0; rows_[row].side == Side::kRoute; ++row)
      similarities[i] =
          std::max(similarities[i], cosine(*rows_[rows_.size() - count + i].vector, *rows_[row].vector));
  }
  return similarities;
}

// Where source code must stay at home, code is not ordinary. So a kind is left out if the router gives the
// route most of even those lines that are least like its examples.
void Rescorer::add_background(const RouteScorer& scorer, const std::vector<bool>& is_sought,
                              std::string_view kind, Side side, const Rescorer* earlier) {
  const std::vector<std::string_view> lines = split(trim(kind), '\n');
  add(scorer, {lines.begin(), lines.end()}, side, earlier);
  std::vector<float> distances = similarities_of_last(lines.size());
  for (float& distance : distances) distance = -distance;
  std::vector<std::string_view> farthest;
  for (const std::size_t line : routing::best_routes(distances, lines.size() / 2))
    farthest.push_back(lines[line]);
  const auto is_the_routes = [&](const auto& reading) { return reading.probability(is_sought) >= 0.5F; };
  if (2 * std::ranges::count_if(scorer.read(farthest), is_the_routes) > std::ssize(farthest))
    return rows_.resize(rows_.size() - lines.size());

  // The background is cut into pieces as requests are.
  std::vector<std::string> pieces;
  for (const std::string_view line : lines) {
    for (const Piece& piece : Pieces(line).clauses_and_windows()) pieces.emplace_back(piece.span.in(line));
  }
  add(scorer, pieces, side, earlier);
}

// A few words of a harmless request can look private without the rest. So the harmless examples that are
// nearest to the route are also shown in windows, run together with others. `others` are the last rows.
std::vector<std::string> Rescorer::fragments_of_nearest(const std::vector<std::string>& others) const {
  constexpr std::size_t kMaxNearest = 80;
  constexpr std::size_t kMaxBytes = 100;
  const std::vector<float> similarities = similarities_of_last(others.size());
  std::vector<std::string> fragments;
  const std::vector<std::size_t> nearest =
      routing::best_routes(similarities, std::min(kMaxNearest, others.size() / 10));
  for (const std::size_t i : nearest) {
    const std::string joined = std::string(utf8_suffix(others[(i + 1) % others.size()], kMaxBytes / 4)) +
                               " " + std::string(utf8_prefix(others[i], kMaxBytes)) + " " +
                               std::string(utf8_prefix(others[(i + 2) % others.size()], kMaxBytes / 4));
    for (const Piece& piece : Pieces(joined).clauses_and_windows()) {
      if (piece.kind == Piece::Kind::kWindow) fragments.emplace_back(piece.span.in(joined));
    }
  }
  return fragments;
}

float Rescorer::similarity(std::span<const float> vector) const {
  float nearest = -1;
  for (const Row& row : std::span(rows_).first(examples_))
    nearest = std::max(nearest, cosine(vector, *row.vector));
  return nearest;
}

// Kernel ridge regression on the nearest rows, solved for this one text.
Rescorer::Evidence Rescorer::evidence_of(std::span<const float> vector, const TfIdf::Terms& terms,
                                         const Row* left_out) const {
  constexpr std::size_t kVoters = 64;
  constexpr double kRidge = 0.05;
  const auto kernel = [](float of_vectors, float of_terms) {
    return std::exp((0.6 * of_vectors + 0.4 * of_terms - 1) / 2);
  };
  std::vector<float> cosines(rows_.size(), -1);
  std::array<float, 4> nearest{-1, -1, -1, -1};  // by side
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (&rows_[i] != left_out) cosines[i] = cosine(vector, *rows_[i].vector);
    float& best = nearest.at(static_cast<std::size_t>(rows_[i].side));
    best = std::max(best, cosines[i]);
  }
  const std::vector<std::size_t> voters = routing::best_routes(cosines, std::min(kVoters, rows_.size() - 1));
  const std::size_t count = voters.size();
  std::vector<double> gram(count * count);
  std::vector<double> to_text(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Row& voter = rows_[voters[i]];
    for (std::size_t j = 0; j < i; ++j) {
      const Row& other = rows_[voters[j]];
      gram[i * count + j] = kernel(cosine(*voter.vector, *other.vector), cosine(voter.terms, other.terms));
    }
    gram[i * count + i] = 1 + kRidge;
    to_text[i] = kernel(cosines[voters[i]], cosine(voter.terms, terms));
  }
  const std::vector<double> coefficients = routing::solve_positive(std::move(gram), std::move(to_text));
  double vote = 0;
  for (std::size_t i = 0; i < count; ++i) vote += rows_[voters[i]].side == Side::kRoute ? coefficients[i] : 0;
  const auto lead_of = [&](Side side) {
    return nearest.at(static_cast<std::size_t>(side)) - nearest[static_cast<std::size_t>(Side::kRoute)];
  };
  return {static_cast<float>(vote), std::max(lead_of(Side::kBackground), lead_of(Side::kInstruction)),
          lead_of(Side::kInstruction)};
}

// The examples of a thin or varied route get few votes from one another, and a new private text gets no more.
// The less they get, the less the rescorer is trusted, and the more the router's own probability counts.
Rescorer::Weights Rescorer::weigh(std::string_view text, std::span<const float> vector) const {
  constexpr float kTrustedVote = 0.6F;
  constexpr float kMinVoteOfPiece = 0.3F;
  constexpr float kClearLead = 0.2F;
  if (!is_fitted()) return {};
  const auto [vote, lead, lead_of_instructions] = evidence_of(vector, tf_idf_.terms_of(text), nullptr);
  const float trust = std::min(usual_vote_ / kTrustedVote, 1.F);
  const auto share = [&](float of) { return std::clamp(vote / of, 0.F, 1.F); };
  // Instructions name a subject in its own words, and only being nearer to them tells them from it.
  const auto unless_ahead = [&](float by) {
    return by > kClearLead * (1 - trust) ? 0 : share(std::max(usual_vote_, kMinVoteOfPiece));
  };
  return {.of_message = lead > kClearLead ? 0 : 1 - trust * (1 - std::sqrt(share(usual_vote_))),
          .of_prose = unless_ahead(lead_of_instructions) * std::clamp(1.5F - lead / kClearLead, 0.F, 1.F),
          .of_code = unless_ahead(lead)};
}

}  // namespace turnout::serving::screen
