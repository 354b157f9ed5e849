#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <memory_resource>
#include <string>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/tokenizer/components.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

constexpr std::uint32_t kNone = UINT32_MAX;

// How the vocabulary spells each byte: a visible one as itself, the others as the characters from U+0100 on.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    append_utf8(visible ? byte : spare++, spellings[byte]);
  }
  return spellings;
}

std::pair<std::string_view, std::string_view> read_merge(JsonView merge) {
  if (merge.is_array()) return {merge.of_pair(0).string(), merge.of_pair(1).string()};
  const std::string_view text = merge.string();
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) merge.reject("expected two tokens with a space between");
  return {text.substr(0, space), text.substr(space + 1)};
}

// Starts from a word's bytes or characters and joins neighbours: the earliest merge in the file first, then
// the leftmost.
class Bpe final : public TokenModel {
 public:
  Bpe(JsonView model, Vocabulary vocabulary, bool byte_level)
      : vocabulary_(std::move(vocabulary)),
        byte_level_(byte_level),
        fuse_unknown_(model.flag("fuse_unk", false)),
        ignore_merges_(model.flag("ignore_merges", false)) {
    const bool fallback = model.flag("byte_fallback", false);
    if (fallback && byte_level) model.refuse("'byte_fallback' with the 'ByteLevel' pre-tokenizer");
    if (const auto dropout = model.find("dropout");
        dropout && dropout->number_text().find_first_not_of("0.") != std::string_view::npos) {
      model.refuse("'dropout'");
    }
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (const auto affix = model.find(key); affix && !affix->string().empty()) {
        model.refuse(fmt::format("'{}'", key));
      }
    }
    for (std::size_t byte = 0; byte < 256; ++byte) {
      byte_ids_[byte] =
          vocabulary_.find_ordinary(byte_level ? spellings_[byte] : std::string(1, static_cast<char>(byte)));
      fallback_ids_[byte] = fallback ? vocabulary_.find_ordinary(fmt::format("<0x{:02X}>", byte)) : kNoToken;
    }
    if (const auto name = model.find("unk_token");
        name && std::ranges::count(byte_level ? byte_ids_ : fallback_ids_, kNoToken) > 0) {
      unknown_ = vocabulary_.require(*name);
    }
    read_merges(model.at("merges"));
  }

  TokenId unknown() const override { return unknown_; }

  void encode(std::string_view word, std::size_t limit, std::vector<TokenId>& ids) const override {
    if (const TokenId whole = ignore_merges_ ? find_whole(word) : kNoToken; whole != kNoToken) {
      ids.push_back(whole);
      return;
    }
    std::array<std::byte, 2048> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    Symbols symbols(&memory);
    const std::size_t wanted = std::min(limit - ids.size(), word.size());
    split_word(word, wanted * vocabulary_.longest_token() + reach_, symbols);
    if (symbols.empty()) return;
    apply_merges(symbols);
    for (std::uint32_t at = 0; at != kNone; at = symbols[at].next) ids.push_back(symbols[at].id);
  }

 private:
  struct Merge {
    TokenId left = kNoToken;
    TokenId right = kNoToken;
    TokenId result = kNoToken;
    std::uint32_t rank = kNone;
  };

  // A token in a linked list, with the merge that would join it to the next.
  struct Symbol {
    TokenId id;
    std::uint32_t previous;
    std::uint32_t next;
    std::uint32_t rank = kNone;
    TokenId result = kNoToken;
  };
  using Symbols = std::pmr::vector<Symbol>;

  // The pair's slot, or the free one where it belongs.
  std::size_t locate(TokenId left, TokenId right) const {
    const std::uint64_t pair = static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint64_t>(right);
    const std::size_t mask = merges_.size() - 1;
    for (std::size_t index = pair * 0x9E3779B97F4A7C15 >> 36;; ++index) {
      const Merge& merge = merges_[index & mask];
      if (merge.rank == kNone || (merge.left == left && merge.right == right)) return index & mask;
    }
  }

  void read_merges(JsonView merges) {
    merges_.resize(std::bit_ceil(merges.size() * 3 / 2 + 1));
    std::vector<bool> used(vocabulary_.id_bound());
    std::string joined;
    std::uint32_t rank = 0;
    merges.each_item([&](JsonView item) {
      const auto id_of = [&](std::string_view token) {
        const TokenId id = vocabulary_.find(token);
        if (id == kNoToken) item.reject(fmt::format("'{}' is not in the vocabulary", excerpt(token)));
        return id;
      };
      const auto [left, right] = read_merge(item);
      const Merge merge{id_of(left), id_of(right), id_of(joined.assign(left).append(right)), rank++};
      if (vocabulary_.is_control(merge.result)) return;
      merges_[locate(merge.left, merge.right)] = merge;
      used[merge.left] = used[merge.right] = true;
      reach_ += used[merge.result] ? kNone : left.size();
    });
  }

  TokenId find_whole(std::string_view word) const {
    if (word.size() > vocabulary_.longest_token()) return kNoToken;
    if (!byte_level_) return vocabulary_.find_ordinary(word);
    std::string spelled;
    for (const char byte : word) spelled += spellings_[static_cast<std::uint8_t>(byte)];
    return vocabulary_.find_ordinary(spelled);
  }

  // Without an unknown token, what the vocabulary cannot spell is dropped.
  void split_word(std::string_view word, std::size_t max_symbols, Symbols& symbols) const {
    max_symbols = std::min(max_symbols, word.size());
    if (word.size() >= kNone) fail("cannot tokenize a word of {} bytes; shorten the text", word.size());
    symbols.reserve(max_symbols);
    const auto add = [&](TokenId id) {
      const auto index = static_cast<std::uint32_t>(symbols.size());
      symbols.push_back({id, index == 0 ? kNone : index - 1, index + 1});
    };
    const auto fallback_of = [&](char byte) { return fallback_ids_[static_cast<std::uint8_t>(byte)]; };
    // As in the reference, an unknown token waits for the next known one, even past fallback bytes.
    bool unknown_waits = false;
    for (std::size_t at = 0; at < word.size() && symbols.size() < max_symbols;) {
      const std::string_view unit = word.substr(at, byte_level_ ? 1 : character_bytes(word[at]));
      at += unit.size();
      const TokenId id =
          unit.size() == 1 ? byte_ids_[static_cast<std::uint8_t>(unit[0])] : vocabulary_.find_ordinary(unit);
      if (id != kNoToken) {
        if (std::exchange(unknown_waits, false)) add(unknown_);
        add(id);
      } else if (std::ranges::count(unit, kNoToken, fallback_of) == 0) {
        for (const char byte : unit) add(fallback_of(byte));
      } else if (unknown_ != kNoToken && std::exchange(unknown_waits, true) && !fuse_unknown_) {
        add(unknown_);
      }
    }
    if (unknown_waits) add(unknown_);
    if (!symbols.empty()) symbols.back().next = kNone;
  }

  void apply_merges(Symbols& symbols) const {
    std::pmr::vector<std::uint64_t> heap(symbols.get_allocator());  // rank << 32 | position
    heap.reserve(2 * symbols.size());
    const auto offer = [&](std::uint32_t at) {
      Symbol& symbol = symbols[at];
      const Merge merge =
          symbol.next == kNone ? Merge{} : merges_[locate(symbol.id, symbols[symbol.next].id)];
      symbol.rank = merge.rank;
      symbol.result = merge.result;
      if (merge.rank == kNone) return;
      heap.push_back(std::uint64_t{merge.rank} << 32 | at);
      std::ranges::push_heap(heap, std::greater());
    };
    for (std::uint32_t at = 0; at + 1 < symbols.size(); ++at) offer(at);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater());
      const auto at = static_cast<std::uint32_t>(heap.back());
      Symbol& symbol = symbols[at];
      const bool stale = symbol.rank != heap.back() >> 32;
      heap.pop_back();
      if (stale) continue;
      Symbol& absorbed = symbols[symbol.next];
      absorbed.rank = kNone;
      symbol.id = symbol.result;
      symbol.next = absorbed.next;
      if (symbol.next != kNone) symbols[symbol.next].previous = at;
      if (symbol.previous != kNone) offer(symbol.previous);
      offer(at);
    }
  }

  Vocabulary vocabulary_;
  bool byte_level_;
  bool fuse_unknown_;
  bool ignore_merges_;
  TokenId unknown_ = kNoToken;
  std::array<std::string, 256> spellings_ = byte_spellings();
  std::array<TokenId, 256> byte_ids_{};
  // The tokens such as <0x0A>, for the bytes of a missing character.
  std::array<TokenId, 256> fallback_ids_{};
  std::vector<Merge> merges_;
  // How far back from its end cutting a word can change the tokens. If no merge makes a token that an earlier
  // one uses, merges happen in the file's order, and each carries a change back by its left part at most.
  // Otherwise this is more than any word.
  std::size_t reach_ = 0;
};

}  // namespace

std::unique_ptr<TokenModel> read_byte_level_bpe(JsonView model, Vocabulary vocabulary) {
  return std::make_unique<Bpe>(model, std::move(vocabulary), true);
}

std::unique_ptr<TokenModel> read_character_bpe(JsonView model, Vocabulary vocabulary) {
  return std::make_unique<Bpe>(model, std::move(vocabulary), false);
}

}  // namespace turnout::inference
