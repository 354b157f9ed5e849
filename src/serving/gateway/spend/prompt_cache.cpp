#include "serving/gateway/spend/prompt_cache.h"

#include "base/hash.h"

namespace turnout::serving::gateway {
namespace {

// Providers cache no shorter prompt.
constexpr std::int64_t kMinCachedTokens = 1024;

}  // namespace

PromptCache::PromptCache(const Settings& settings, const ChatRequest& chat, const std::string& key_name)
    : life_(settings.has_prices() ? settings.cache_life : std::chrono::milliseconds()),
      key_(pin_key({"cache", key_name})) {
  if (life_.count() == 0) return;
  // A shorter body cannot have enough tokens, which spares the store a look.
  const bool may_be_cached = chat.text_bytes >= kMinCachedTokens;
  for (const Message& message : chat.conversation.messages) {
    if (message.role == "user") key_ = fast_hash(message.content, key_);
    if (message.role != "user" && may_be_cached) sought_ = {key_, true};
  }
}

void PromptCache::take(const std::optional<Placement>& pin) {
  if (pin && !pin->to.upstream.empty()) warm_ = {pin->to, pin->input_tokens};
}

void PromptCache::note(Pins& pins, const WarmCache& now) const {
  if (life_.count() > 0 && now.tokens >= kMinCachedTokens)
    pins.put(key_, {.to = now.at, .input_tokens = now.tokens}, life_);
}

}  // namespace turnout::serving::gateway
