#include "inference/tokenizer/added_tokens.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

bool touches_word(std::string_view text, std::size_t begin, std::size_t end) {
  return (begin > 0 && is_word_character(previous_character(text, begin))) ||
         (end < text.size() && is_word_character(next_character(text, end)));
}

std::size_t whitespace_begin(std::string_view text, std::size_t end, std::size_t floor) {
  for (std::size_t at = end; at > floor && is_whitespace(previous_character(text, at));) end = at;
  return std::max(end, floor);
}

std::size_t whitespace_end(std::string_view text, std::size_t begin) {
  for (std::size_t at = begin; at < text.size() && is_whitespace(next_character(text, at));) begin = at;
  return begin;
}

}  // namespace

std::vector<AddedToken> read_added_tokens(JsonView added_tokens, const Vocabulary& vocabulary) {
  std::vector<AddedToken> tokens;
  std::unordered_map<std::string_view, std::size_t> positions;
  auto next_id = static_cast<TokenId>(vocabulary.size());
  added_tokens.each_item([&](JsonView item) {
    // The reference checks the stated id's form, but then numbers the tokens itself.
    read_token_id(item.at("id"));
    const std::string_view content = item.at("content").string();
    if (content.size() > kMaxTokenBytes)
      item.refuse("a token of over " + std::to_string(kMaxTokenBytes) + " bytes");
    if (content.empty()) return;
    const auto [position, is_new] = positions.emplace(content, tokens.size());
    if (is_new) {
      const TokenId known = vocabulary.find(content);
      tokens.push_back({std::string(content), known == kNoToken ? next_id++ : known});
    }
    AddedToken& token = tokens[position->second];
    token.special = item.flag("special", false) || token.special;
    token.normalized = item.flag("normalized", !token.special);
    token.single_word = item.flag("single_word", false);
    token.strip_left = item.flag("lstrip", false);
    token.strip_right = item.flag("rstrip", false);
  });
  return tokens;
}

AddedTokenMatcher::AddedTokenMatcher(std::vector<AddedToken> tokens) {
  std::erase_if(tokens, [](const AddedToken& token) { return token.content.empty(); });
  if (std::ranges::all_of(tokens, &AddedToken::special)) return;
  tokens_ = std::move(tokens);
  std::ranges::stable_sort(tokens_, {}, &AddedToken::content);
  for (const AddedToken& token : tokens_) first_bytes_.set(static_cast<std::uint8_t>(token.content[0]));
}

const AddedToken* AddedTokenMatcher::longest_prefix(std::string_view text) const {
  if (!first_bytes_[static_cast<std::uint8_t>(text[0])]) return nullptr;
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte_of = [at](const AddedToken& token) {
      return at < token.content.size() ? static_cast<std::uint8_t>(token.content[at]) : -1;
    };
    candidates = std::ranges::equal_range(candidates, int{static_cast<std::uint8_t>(text[at])}, {}, byte_of);
    if (candidates.empty()) break;
    if (candidates.front().content.size() == at + 1) longest = &candidates.front();
  }
  return longest;
}

bool AddedTokenMatcher::split(std::string_view text, const Sink& sink) const {
  std::size_t covered = 0;
  // Remembered so that tokens inside a long run of whitespace do not each search for its end.
  std::size_t stripped_to = 0;
  for (std::size_t at = 0; !empty() && at < text.size();) {
    const AddedToken* token = longest_prefix(text.substr(at));
    std::size_t begin = at;
    at += token != nullptr ? token->content.size() : 1;
    if (token == nullptr || token->special || (token->single_word && touches_word(text, begin, at))) continue;
    if (token->strip_left) begin = whitespace_begin(text, begin, covered);
    if (token->strip_right) stripped_to = whitespace_end(text, std::max(at, stripped_to));
    const std::size_t end = token->strip_right ? stripped_to : at;
    if (begin < end && !sink(text.substr(covered, std::max(begin, covered) - covered), token->id))
      return false;
    covered = end;
  }
  return sink(text.substr(covered), kNoToken);
}

}  // namespace turnout::inference
