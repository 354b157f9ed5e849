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

// At most `room` tokens of a text.
std::vector<inference::TokenId> encode(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                                       std::string_view text, std::size_t room, bool& truncated) {
  const auto encode_part = [&](std::string_view part) {
    const std::size_t limit = recipe.reads_tail ? SIZE_MAX : room + 1;
    return recipe.spelling ? tokenizer.encode(recipe.spelling->correct(part, tokenizer), limit)
                           : tokenizer.encode(part, limit);
  };
  const Ends ends = ends_of(recipe, text);
  std::vector<inference::TokenId> ids = encode_part(ends.head);
  if (!ends.tail.empty()) {
    const std::vector<inference::TokenId> tail = encode_part(ends.tail);
    ids.insert(ids.end(), tail.begin(), tail.end());
  }
  truncated = ids.size() > room || !ends.whole;
  if (ids.size() > room) {
    const auto from_tail = static_cast<std::ptrdiff_t>(recipe.reads_tail ? room / 2 : 0);
    ids.erase(ids.begin() + static_cast<std::ptrdiff_t>(room) - from_tail, ids.end() - from_tail);
  }
  return ids;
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

Reading read_text(const inference::Tokenizer& tokenizer, const InputRecipe& recipe, std::string_view text) {
  Reading reading;
  const std::vector<inference::TokenId> ids =
      encode(tokenizer, recipe, text, room_in(recipe), reading.truncated);
  reading.empty = ids.empty();
  reading.prompt = framed(recipe, ids);
  return reading;
}

Reading read_conversation(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                          const Conversation& conversation) {
  constexpr std::size_t kEarlierTurnsPooled = 2;
  constexpr std::size_t kTokensOfEarlierTurn = 36;
  const std::size_t room = room_in(recipe);
  Reading reading;
  std::vector<inference::TokenId> ids =
      encode(tokenizer, recipe, conversation.last(), room, reading.truncated);
  std::size_t pooled = ids.size();
  const auto earlier = conversation.earlier();
  for (std::size_t back = 0; back < std::min(earlier.size(), kEarlierTurnsRead) && ids.size() < room;
       ++back) {
    bool is_cut = false;
    const std::vector<inference::TokenId> turn = encode(
        tokenizer, recipe, earlier[back].text, std::min(kTokensOfEarlierTurn, room - ids.size()), is_cut);
    ids.insert(ids.begin(), turn.begin(), turn.end());
    if (back < kEarlierTurnsPooled) pooled = ids.size();
  }
  reading.empty = pooled == 0;
  reading.prompt = framed(recipe, ids);
  if (pooled > 0 && pooled < ids.size())
    reading.prompt.pool_begin = recipe.prefix.size() + ids.size() - pooled;
  return reading;
}

Reading read_request(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                     const Request& request) {
  return read_request(tokenizer, recipe, Conversation(request, recipe.harness_tags));
}

Reading read_request(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                     const Conversation& conversation) {
  return recipe.reads_history ? read_conversation(tokenizer, recipe, conversation)
                              : read_text(tokenizer, recipe, conversation.last());
}

}  // namespace turnout::routing
