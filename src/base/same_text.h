#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "base/utf8.h"

namespace turnout::inline base {

// Two texts are the same if they differ only in white space and in the case of ASCII letters. Router files
// and the server's store both keep this hash, so it can never change. `seed` chains a conversation's turns.
inline std::int64_t same_text_hash(std::string_view text, std::int64_t seed = 0) {
  std::string plain = ascii_lowercase(text);
  std::erase_if(plain, [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
  return static_cast<std::int64_t>(fast_hash(plain, static_cast<std::uint64_t>(seed)));
}

}  // namespace turnout::inline base
