#include "features/recipe.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout {
namespace {

// Real text takes about four bytes a token. Only padding and the like can exhaust this before the token
// limit.
std::size_t bytes_to_scan(std::size_t tokens) {
  return std::max<std::size_t>(std::size_t{1} << 15, 32 * tokens);
}

}  // namespace

InputRecipe plain_recipe(const Tokenizer& tokenizer, std::size_t max_tokens) {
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

Reading read_text(const Tokenizer& tokenizer, const InputRecipe& recipe, std::string_view text) {
  const std::size_t room = recipe.max_tokens - recipe.prefix.size() - recipe.suffix.size();
  const std::string_view head = utf8_prefix(text, bytes_to_scan(room));
  std::vector<TokenId> ids = tokenizer.encode(head, room + 1);

  Reading reading;
  reading.truncated = ids.size() > room || head.size() < text.size();
  if (reading.truncated && recipe.reads_tail) {
    // Where the head's tokens did not fill the room, the tail must not read the same bytes again.
    const std::string_view rest = ids.size() > room ? text : text.substr(head.size());
    const std::vector<TokenId> tail = tokenizer.encode(utf8_suffix(rest, bytes_to_scan(room)));
    const std::size_t from_tail = std::min(tail.size(), room / 2);
    ids.resize(std::min(ids.size(), room - from_tail));
    ids.insert(ids.end(), tail.end() - static_cast<std::ptrdiff_t>(from_tail), tail.end());
  }
  ids.resize(std::min(ids.size(), room));
  reading.empty = ids.empty();

  Prompt& prompt = reading.prompt;
  prompt.ids.reserve(recipe.prefix.size() + ids.size() + recipe.suffix.size());
  prompt.ids = recipe.prefix;
  prompt.ids.insert(prompt.ids.end(), ids.begin(), ids.end());
  prompt.ids.insert(prompt.ids.end(), recipe.suffix.begin(), recipe.suffix.end());
  prompt.pool_begin = recipe.pool_affixes ? 0 : recipe.prefix.size();
  prompt.pool_end = prompt.ids.size() - (recipe.pool_affixes ? 0 : recipe.suffix.size());
  return reading;
}

}  // namespace turnout
