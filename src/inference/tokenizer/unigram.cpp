#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <memory_resource>

#include "base/utf8.h"
#include "inference/tokenizer/components.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

// An unknown character scores this much under the rarest token.
constexpr double kUnknownPenalty = 10;
// Any 19 digits fit in 64 bits.
constexpr std::ptrdiff_t kMaxScoreDigits = 19;

// The reference rounds a decimal twice: its digits to a double, and then their quotient by a power of ten.
// The last bit decides between orders of the same tokens, so we round likewise.
double read_score(JsonView score) {
  const std::string_view text = score.number_text();
  if (std::ranges::count_if(text, is_ascii_digit) > kMaxScoreDigits ||
      std::ranges::any_of(text, [](char byte) { return byte == 'e' || byte == 'E'; })) {
    double value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
      score.reject("the score is out of range");
    }
    return value;
  }
  std::uint64_t digits = 0;
  double divisor = text[0] == '-' ? -1 : 1;
  bool in_fraction = false;
  for (const char byte : text) {
    if (in_fraction) divisor *= 10;
    if (is_ascii_digit(byte)) digits = digits * 10 + static_cast<std::uint64_t>(byte - '0');
    in_fraction = in_fraction || byte == '.';
  }
  return static_cast<double>(digits) / divisor;
}

// Says when no token starts with a text, as a trie would, for a fraction of the time to build one.
class PrefixFilter {
 public:
  explicit PrefixFilter(std::size_t tokens) : bits_(std::bit_ceil(tokens * 32)) {}

  // The hash of a text, from that of the text without its last character; the empty text's is 0.
  static std::uint64_t extend(std::uint64_t hash, char32_t code) {
    return (std::rotl(hash, 23) + code + 1) * 0x9E3779B97F4A7C15;
  }

  void add(std::string_view token) {
    std::uint64_t hash = 0;
    for (std::size_t at = 0; at < token.size();) {
      hash = extend(hash, next_character(token, at));
      bits_[index(hash)] = true;
    }
  }

  bool may_start_token(std::uint64_t hash) const { return bits_[index(hash)]; }

 private:
  std::size_t index(std::uint64_t hash) const { return hash >> 35 & (bits_.size() - 1); }

  std::vector<bool> bits_;
};

// Finds the tokens with the highest sum of scores (Viterbi). Unknown characters in a row give one token.
class Unigram final : public TokenModel {
 public:
  Unigram(JsonView model, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)), prefixes_(vocabulary_.size()) {
    if (model.flag("byte_fallback", false)) model.refuse("'byte_fallback'");
    if (!model.find("unk_id")) model.refuse("Unigram without 'unk_id'");
    scores_.reserve(vocabulary_.id_bound());
    model.at("vocab").each_item([&](JsonView entry) {
      prefixes_.add(entry.of_pair(0).string());
      scores_.push_back(read_score(entry.of_pair(1)));
    });
    unknown_ =
        static_cast<TokenId>(model.at("unk_id").integer_below(static_cast<std::uint32_t>(scores_.size())));
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    vocabulary_.set_control(unknown_, false);
  }

  TokenId unknown() const override { return unknown_; }

  void encode(std::string_view word, std::size_t limit, std::vector<TokenId>& ids) const override {
    std::array<std::byte, 2048> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    Lattice lattice(1, &memory);
    const std::size_t first = ids.size();
    for (std::size_t at = 0; !word.empty() && ids.size() < limit;) {
      add_tokens_from(at, word, lattice);
      at += character_bytes(word[at]);
      if (at + 1 < lattice.size()) continue;
      // No token crosses this place, so what lies before it is settled.
      append_best_path(lattice, first, ids);
      lattice.front().score = lattice.back().score;
      lattice.resize(1);
      word.remove_prefix(at);
      at = 0;
    }
  }

 private:
  // The best path to a byte of the word, by its last token.
  struct Step {
    double score = 0;
    TokenId id = kNoToken;
    std::uint32_t bytes = 0;
  };
  using Lattice = std::pmr::vector<Step>;

  void add_tokens_from(std::size_t start, std::string_view word, Lattice& lattice) const {
    const auto offer = [&](std::size_t end, TokenId id, double score) {
      while (end >= lattice.size()) lattice.emplace_back();
      score += lattice[start].score;
      Step& best = lattice[end];
      if (best.id == kNoToken || score > best.score)
        best = {score, id, static_cast<std::uint32_t>(end - start)};
    };
    const std::size_t character_end = start + character_bytes(word[start]);
    const std::size_t last_end = std::min(word.size(), start + vocabulary_.longest_token());
    bool character_known = false;
    std::uint64_t hash = 0;
    for (std::size_t end = start; end < last_end;) {
      hash = PrefixFilter::extend(hash, next_character(word, end));
      if (!prefixes_.may_start_token(hash)) break;
      const TokenId id = vocabulary_.find_ordinary(word.substr(start, end - start));
      if (id == kNoToken) continue;
      offer(end, id, scores_[id]);
      character_known = character_known || end == character_end;
    }
    if (!character_known) offer(character_end, unknown_, unknown_score_);
  }

  // The word's ids start at ids[first].
  void append_best_path(const Lattice& lattice, std::size_t first, std::vector<TokenId>& ids) const {
    const std::ptrdiff_t start = std::ssize(ids);
    const bool word_has_ids = ids.size() > first;
    for (std::size_t end = lattice.size() - 1; end > 0; end -= lattice[end].bytes)
      ids.push_back(lattice[end].id);
    std::reverse(ids.begin() + start, ids.end());
    const auto both_unknown = [&](TokenId a, TokenId b) { return a == unknown_ && b == unknown_; };
    ids.erase(std::unique(ids.begin() + start - (word_has_ids ? 1 : 0), ids.end(), both_unknown), ids.end());
  }

  Vocabulary vocabulary_;
  PrefixFilter prefixes_;
  std::vector<double> scores_;
  TokenId unknown_ = kNoToken;
  double unknown_score_ = 0;
};

}  // namespace

std::unique_ptr<TokenModel> read_unigram(JsonView model, Vocabulary vocabulary) {
  return std::make_unique<Unigram>(model, std::move(vocabulary));
}

}  // namespace turnout::inference
