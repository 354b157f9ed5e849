#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "inference/tokenizer/json_view.h"
#include "inference/tokenizer/tokenizer.h"

namespace turnout::inference {

inline constexpr TokenId kNoToken = -1;
inline constexpr std::size_t kMaxTokenBytes = 4096;

TokenId read_token_id(JsonView id);

// Tokens and their ids, in an open-addressed table.
class Vocabulary {
 public:
  // {"token": id, ...}, or [["token", score], ...] in the order of the ids.
  explicit Vocabulary(JsonView vocab);

  // These give kNoToken for a missing token; find_ordinary() does so for a control token too.
  TokenId find(std::string_view token) const;
  TokenId find_ordinary(std::string_view token) const;
  // The id of the token that `name` holds, which must exist.
  TokenId require(JsonView name) const;

  bool is_control(TokenId id) const { return static_cast<std::size_t>(id) < control_.size() && control_[id]; }
  void set_control(TokenId id, bool control);

  std::size_t size() const { return size_; }
  // All the tokens, joined.
  std::string_view text() const { return bytes_; }
  std::size_t id_bound() const { return id_bound_; }
  std::size_t longest_token() const { return longest_token_; }

 private:
  struct Slot {
    TokenId id = kNoToken;
    std::uint32_t offset = 0;  // in bytes_
    std::uint32_t check = 0;   // 16 bits of the token's hash, and then its size
  };

  struct Entry {
    std::string_view token;
    std::uint64_t hash;
    TokenId id;
  };

  void add(const Entry& entry);
  // The token's slot, or the free one where it belongs.
  std::size_t locate(std::string_view token, std::uint64_t hash) const;

  std::vector<Slot> slots_;
  std::string bytes_;
  std::vector<bool> control_;
  std::size_t size_ = 0;
  std::size_t id_bound_ = 0;
  std::size_t longest_token_ = 0;
};

}  // namespace turnout::inference
