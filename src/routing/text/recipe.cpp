#include "routing/text/recipe.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/text/courtesies.h"

namespace turnout::routing {
namespace {

// Real text takes about four bytes a token. Only padding and the like can exhaust this before the token
// limit.
std::size_t bytes_to_scan(std::size_t tokens) {
  return std::max<std::size_t>(std::size_t{1} << 13, 32 * tokens);
}

std::size_t room_in(const InputRecipe& recipe) {
  return recipe.max_tokens - recipe.prefix.size() - recipe.suffix.size();
}

struct EncodedText {
  std::vector<inference::TokenId> ids{};
  bool truncated = false;
  bool has_lost = false;   // something illegible
  bool is_enough = false;  // to route by
};

// At most `room` tokens of a text.
EncodedText encode(const inference::Tokenizer& tokenizer, const InputRecipe& recipe, std::string_view text,
                   std::size_t room, Extract extract) {
  const Legibility needed = extract == Extract::kLegible ? recipe.legibility : Legibility::kAny;
  EncodedText encoded;
  std::vector<inference::TokenId>& ids = encoded.ids;
  const auto add_part = [&](std::string_view part) {
    const LegiblePart legible = legible_part(tokenizer, part, needed);
    if (legible.rest) part = *legible.rest;
    encoded.has_lost = encoded.has_lost || legible.rest;
    encoded.is_enough = encoded.is_enough || legible.is_enough;
    const std::size_t limit = recipe.reads_tail ? SIZE_MAX : room + 1;
    return recipe.spelling ? tokenizer.encode(recipe.spelling->correct(part, tokenizer), limit)
                           : tokenizer.encode(part, limit);
  };
  const Ends ends = ends_of(recipe, text);
  ids = add_part(ends.head);
  if (!ends.tail.empty()) {
    const std::vector<inference::TokenId> tail = add_part(ends.tail);
    ids.insert(ids.end(), tail.begin(), tail.end());
  }
  // A word of a known script may still be too long for the vocabulary, or have a rare letter.
  if (needed != Legibility::kAny && std::erase(ids, tokenizer.unknown()) > 0) encoded.has_lost = true;
  encoded.truncated = ids.size() > room || !ends.whole;
  if (ids.size() > room) {
    const auto from_tail = static_cast<std::ptrdiff_t>(recipe.reads_tail ? room / 2 : 0);
    ids.erase(ids.begin() + static_cast<std::ptrdiff_t>(room) - from_tail, ids.end() - from_tail);
  }
  return encoded;
}

inference::Prompt framed(const InputRecipe& recipe, const std::vector<inference::TokenId>& ids) {
  inference::Prompt prompt;
  prompt.ids.reserve(recipe.prefix.size() + ids.size() + recipe.suffix.size());
  prompt.ids = recipe.prefix;
  prompt.ids.insert(prompt.ids.end(), ids.begin(), ids.end());
  prompt.ids.insert(prompt.ids.end(), recipe.suffix.begin(), recipe.suffix.end());
  prompt.pool_begin = recipe.pool_affixes ? 0 : recipe.prefix.size();
  prompt.pool_end = prompt.ids.size() - (recipe.pool_affixes ? 0 : recipe.suffix.size());
  return prompt;
}

}  // namespace

InputRecipe plain_recipe(const inference::Tokenizer& tokenizer, std::size_t max_tokens) {
  const auto prefix = tokenizer.prefix();
  const auto suffix = tokenizer.suffix();
  if (max_tokens <= prefix.size() + suffix.size()) {
    fail<UsageError>("a token limit of {} leaves none for the text; allow at least {}", max_tokens,
                     prefix.size() + suffix.size() + 1);
  }
  return {.prefix = {prefix.begin(), prefix.end()},
          .suffix = {suffix.begin(), suffix.end()},
          .max_tokens = max_tokens};
}

std::string_view text_of(const Request& request) {
  const auto last = std::find_if(request.messages.rbegin(), request.messages.rend(),
                                 [](const Message& message) { return message.role == "user"; });
  return last == request.messages.rend() ? std::string_view() : last->content;
}

Ends ends_of(const InputRecipe& recipe, std::string_view text) {
  if (recipe.drops_courtesies) text = without_courtesies(text);
  const std::size_t bytes = bytes_to_scan(recipe.max_tokens);
  if (text.size() <= (recipe.reads_tail ? 2 * bytes : bytes)) return {text, {}};
  return {utf8_prefix(text, bytes), recipe.reads_tail ? utf8_suffix(text, bytes) : std::string_view(), false};
}

Reading read_text(const inference::Tokenizer& tokenizer, const InputRecipe& recipe, std::string_view text,
                  Extract extract) {
  EncodedText encoded = encode(tokenizer, recipe, text, room_in(recipe), extract);
  const bool has_illegible = encoded.has_lost || (!encoded.is_enough && !encoded.ids.empty());
  if (!encoded.is_enough) encoded.ids.clear();
  return {framed(recipe, encoded.ids), encoded.truncated, encoded.ids.empty(), has_illegible};
}

Reading read_conversation(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                          const Conversation& conversation, Extract extract) {
  constexpr std::size_t kEarlierTurnsPooled = 2;
  constexpr std::size_t kTokensOfEarlierTurn = 36;
  const auto earlier = conversation.earlier();
  if (earlier.empty()) return read_text(tokenizer, recipe, conversation.last(), extract);
  const std::size_t room = room_in(recipe);
  auto [ids, truncated, has_lost, is_enough] = encode(tokenizer, recipe, conversation.last(), room, extract);
  // "5" means something after a question, but the earlier turns cannot tell what an unread one wants.
  if (has_lost && !is_enough) return {framed(recipe, {}), truncated, true, true};
  std::size_t pooled = ids.size();
  for (std::size_t back = 0; back < std::min(earlier.size(), kEarlierTurnsRead) && ids.size() < room;
       ++back) {
    const EncodedText turn = encode(tokenizer, recipe, earlier[back].text,
                                    std::min(kTokensOfEarlierTurn, room - ids.size()), extract);
    ids.insert(ids.begin(), turn.ids.begin(), turn.ids.end());
    has_lost = has_lost || turn.has_lost;
    if (back < kEarlierTurnsPooled) pooled = ids.size();
  }
  Reading reading{framed(recipe, ids), truncated, pooled == 0, has_lost};
  if (pooled > 0 && pooled < ids.size())
    reading.prompt.pool_begin = recipe.prefix.size() + ids.size() - pooled;
  return reading;
}

Reading read_request(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                     const Request& request) {
  return read_request(tokenizer, recipe, Conversation(request, recipe.harness_tags));
}

Reading read_request(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                     const Conversation& conversation, Extract extract) {
  return recipe.reads_history ? read_conversation(tokenizer, recipe, conversation, extract)
                              : read_text(tokenizer, recipe, conversation.last(), extract);
}

}  // namespace turnout::routing
