#include "inference/tokenizer/vocabulary.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "base/utf8.h"

namespace turnout::inference {
namespace {

constexpr std::uint32_t kMaxIds = 1U << 24;

std::uint32_t check_of(std::string_view token, std::uint64_t hash) {
  static_assert(kMaxTokenBytes < 1U << 16);
  return static_cast<std::uint32_t>(hash >> 48 << 16 | token.size());
}

}  // namespace

TokenId read_token_id(JsonView id) {
  return static_cast<TokenId>(id.integer_below(kMaxIds));
}

Vocabulary::Vocabulary(JsonView vocab) {
  if (vocab.size() == 0 || vocab.size() > kMaxIds)
    vocab.reject(fmt::format("expected 1 to {} tokens", kMaxIds));
  slots_.resize(std::bit_ceil(vocab.size() * 3 / 2 + 1));

  // Tokens are added in small batches, so that their slots can be prefetched.
  constexpr std::size_t kBatch = 32;
  std::vector<Entry> batch;
  const auto add_batch = [&] {
    for (const Entry& entry : batch) add(entry);
    batch.clear();
  };
  const auto take = [&](std::string_view token, TokenId id, JsonView source) {
    if (token.size() > kMaxTokenBytes) source.refuse(fmt::format("a token of over {} bytes", kMaxTokenBytes));
    batch.push_back({token, fast_hash(token), id});
    __builtin_prefetch(&slots_[batch.back().hash & (slots_.size() - 1)]);
    if (batch.size() == kBatch) add_batch();
  };
  if (vocab.is_array()) {
    TokenId id = 0;
    vocab.each_item([&](JsonView entry) { take(entry.of_pair(0).string(), id++, entry); });
  } else {
    vocab.each_member([&](std::string_view token, JsonView id) { take(token, read_token_id(id), id); });
  }
  add_batch();
}

void Vocabulary::add(const Entry& entry) {
  const auto& [token, hash, id] = entry;
  Slot& slot = slots_[locate(token, hash)];
  if (slot.id == kNoToken) ++size_;
  slot = {id, static_cast<std::uint32_t>(bytes_.size()), check_of(token, hash)};
  bytes_ += token;
  id_bound_ = std::max(id_bound_, static_cast<std::size_t>(id) + 1);
  longest_token_ = std::max(longest_token_, token.size());
}

std::size_t Vocabulary::locate(std::string_view token, std::uint64_t hash) const {
  const std::uint32_t check = check_of(token, hash);
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t index = hash & mask;; index = (index + 1) & mask) {
    const Slot& slot = slots_[index];
    if (slot.id == kNoToken) return index;
    if (slot.check == check && std::string_view(bytes_.data() + slot.offset, token.size()) == token)
      return index;
  }
}

TokenId Vocabulary::find(std::string_view token) const {
  return token.size() > longest_token_ ? kNoToken : slots_[locate(token, fast_hash(token))].id;
}

TokenId Vocabulary::find_ordinary(std::string_view token) const {
  const TokenId id = find(token);
  return is_control(id) ? kNoToken : id;
}

TokenId Vocabulary::require(JsonView name) const {
  const TokenId id = find(name.string());
  if (id == kNoToken) name.reject(fmt::format("'{}' is not in the vocabulary", excerpt(name.string())));
  return id;
}

void Vocabulary::set_control(TokenId id, bool control) {
  control_.resize(std::max(control_.size(), static_cast<std::size_t>(id) + 1));
  control_[id] = control;
}

}  // namespace turnout::inference
