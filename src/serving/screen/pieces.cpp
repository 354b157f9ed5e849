#include "serving/screen/pieces.h"

#include <algorithm>

#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::serving::screen {
namespace {

constexpr std::size_t kPassageWords = 100;
constexpr std::size_t kWindowWords = 8;
constexpr std::size_t kWindowStride = 4;
// A clause is read alone if its length is in the first range, and needs no windows if it is in the second.
constexpr std::size_t kMinClause = 3;
constexpr std::size_t kMaxClause = 24;
constexpr std::size_t kMinUsualClause = 4;
constexpr std::size_t kMaxUsualClause = 16;

bool is_letter_or_digit(char32_t code) {
  return code != '_' && inference::is_word_character(code);
}

// The ranges are Thai to Myanmar, Khmer, and Japanese and Chinese.
bool is_written_without_spaces(char32_t code) {
  return (code >= 0x0E00 && code < 0x10A0) || (code >= 0x1780 && code < 0x1800) ||
         (code >= 0x3040 && code < 0xA000);
}

// The bytes of a tag such as </p> or <br/> at the start, or 0.
std::size_t tag_bytes(std::string_view text) {
  if (!text.starts_with('<')) return 0;
  constexpr std::size_t kMaxTag = 12;
  const std::size_t end = text.substr(0, kMaxTag).find('>');
  if (end == std::string_view::npos) return 0;
  const std::string_view name = trim(text.substr(1, end - 1), "/ ");
  return std::ranges::all_of(name, is_ascii_alphanumeric) ? end + 1 : 0;
}

// Whether `code`, which ends at `next`, is within a word: as in "don't", "1,200.50", "$5" and "5%".
bool is_inside_word(std::string_view text, char32_t code, std::size_t at, std::size_t next, bool has_begun) {
  const bool is_before_digit = next < text.size() && is_ascii_digit(text[next]);
  const bool is_after_digit = has_begun && is_ascii_digit(text[at - 1]);
  if (code == '$' || code == U'€' || code == U'£') return is_before_digit;
  if (code == '%') return is_after_digit;
  if (code == '.' || code == ',') return is_after_digit && is_before_digit;
  if (code == '\'' || code == U'’') return has_begun && next < text.size() && is_ascii_letter(text[next]);
  return is_letter_or_digit(code);
}

std::vector<Span> words_of(std::string_view text) {
  constexpr std::size_t kMaxWordBytes = 64;
  constexpr std::size_t kBytesOfUnspacedWord = 6;
  std::vector<Span> words;
  bool has_begun = false;
  for (std::size_t at = 0, next = 0; at < text.size(); at = next) {
    const char32_t code = inference::next_character(text, next);
    if (!is_inside_word(text, code, at, next, has_begun)) {
      has_begun = false;
      next = std::max(next, at + tag_bytes(text.substr(at)));
      continue;
    }
    const std::size_t limit = is_written_without_spaces(code) ? kBytesOfUnspacedWord : kMaxWordBytes;
    if (!has_begun || words.back().size() >= limit) words.push_back({at, at});
    words.back().end = next;
    has_begun = true;
  }
  return words;
}

}  // namespace

std::vector<Span> blocks_of(std::string_view text, Span within) {
  constexpr std::size_t kBlockBytes = 4096;
  constexpr std::size_t kOverlapBytes = 256;
  std::vector<Span> blocks;
  for (std::size_t begin = within.begin; begin < within.end;) {
    std::string_view block = utf8_prefix(text.substr(begin, within.end - begin), kBlockBytes);
    if (begin + block.size() == within.end) {
      blocks.push_back({begin, within.end});
      break;
    }
    for (const std::string_view end : {"\n", "\\n", ". ", " "}) {
      const std::size_t at = block.rfind(end);
      if (at == std::string_view::npos || at < kBlockBytes / 2) continue;
      block = block.substr(0, at + end.size());
      break;
    }
    blocks.push_back({begin, begin + block.size()});
    // The next one starts at a line, a sentence or a word near this one's end.
    std::string_view overlap = utf8_suffix(block, kOverlapBytes);
    for (const std::string_view start : {"\n", ". ", " "}) {
      const std::size_t at = overlap.substr(0, kOverlapBytes * 3 / 4).find(start);
      if (at == std::string_view::npos) continue;
      overlap.remove_prefix(at + start.size());
      break;
    }
    begin += block.size() - overlap.size();
  }
  return blocks;
}

Pieces::Pieces(std::string_view text) : text_(text), words_(words_of(text)) {}

Piece Pieces::piece(Piece::Kind kind, std::size_t first, std::size_t count) const {
  return {{words_[first].begin, words_[first + count - 1].end}, kind, first, count};
}

std::string_view Pieces::gap_before(std::size_t word) const {
  return Span{words_[word - 1].end, words_[word].begin}.in(text_);
}

std::vector<Piece> Pieces::passages() const {
  std::vector<Piece> passages;
  std::size_t first = 0;
  std::size_t begin = 0;
  while (words_.size() - first > kPassageWords) {
    // A passage ends with a line if it can, so that a change to one line leaves most passages as they were.
    std::size_t next = first + kPassageWords;
    while (next > first + kPassageWords / 2 && gap_before(next).find('\n') == std::string_view::npos) --next;
    if (next == first + kPassageWords / 2) next = first + kPassageWords;
    passages.push_back({{begin, words_[next].begin}, Piece::Kind::kPassage, first, next - first});
    first = next;
    begin = words_[next].begin;
  }
  passages.push_back({{begin, text_.size()}, Piece::Kind::kPassage, first, words_.size() - first});
  return passages;
}

std::vector<Piece> Pieces::clauses_and_windows() const {
  const std::size_t count = words_.size();
  std::vector<Piece> pieces;
  std::vector<bool> is_in_usual_clause(count);
  for (std::size_t first = 0, next = 1; next <= count; ++next) {
    if (next < count && (gap_before(next) == " " || gap_before(next).empty())) continue;
    const std::size_t length = next - first;
    const Piece clause = piece(Piece::Kind::kClause, first, length);
    if (length >= kMinClause && length <= kMaxClause && clause.span.size() + 1 < text_.size())
      pieces.push_back(clause);
    for (; first < next; ++first)
      is_in_usual_clause[first] = length >= kMinUsualClause && length <= kMaxUsualClause;
  }
  // The passage of a shorter text is as good as a window.
  if (count <= kWindowWords + kWindowStride) return pieces;
  // Windows are placed by the words around them, so that a change elsewhere leaves them as they were.
  const auto add_window = [&](std::size_t first) {
    pieces.push_back(piece(Piece::Kind::kWindow, std::min(first, count - kWindowWords), kWindowWords));
  };
  for (std::size_t first = 0, end = 0; first < count; first = end + 1) {
    for (end = first; end < count && !is_in_usual_clause[end];) ++end;
    if (end == first) continue;
    add_window(first);
    for (std::size_t at = first + kWindowStride; at + kWindowWords < end; at += kWindowStride) add_window(at);
    if (end - first != kWindowWords) add_window(end - std::min(end, kWindowWords));
  }
  return pieces;
}

std::vector<Piece> Pieces::phrases_of(const Piece& whole) const {
  constexpr std::size_t kPhraseWords = 6;
  if (whole.words < kPhraseWords + kMinClause || whole.words > kMaxClause) return {};
  const std::size_t last = whole.first_word + whole.words - kPhraseWords;
  std::vector<Piece> phrases;
  for (std::size_t first = whole.first_word; first < last + kWindowStride; first += kWindowStride)
    phrases.push_back(piece(Piece::Kind::kPhrase, std::min(first, last), kPhraseWords));
  return phrases;
}

std::vector<Piece> Pieces::with_an_end_moved(const Piece& window, std::size_t words) const {
  constexpr std::size_t kMaxSentence = 18;
  const std::size_t first = window.first_word;
  std::vector<Piece> windows{window};
  if (window.words + words <= kMaxSentence) {
    if (first >= words) windows.push_back(piece(window.kind, first - words, window.words + words));
    if (first + window.words + words <= words_.size())
      windows.push_back(piece(window.kind, first, window.words + words));
  }
  if (window.words >= kMinClause + words) {
    windows.push_back(piece(window.kind, first + words, window.words - words));
    windows.push_back(piece(window.kind, first, window.words - words));
  }
  return windows;
}

}  // namespace turnout::serving::screen
