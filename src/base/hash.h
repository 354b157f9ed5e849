#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace turnout::inline base {

// These digest the parts one after another, and give lower-case hexadecimal.
std::string sha256_hex(std::initializer_list<std::string_view> parts);
std::string sha1_hex(std::initializer_list<std::string_view> parts);

// XXH3, which runs at the speed of memory. It detects damage, not forgery.
std::uint64_t fast_hash(std::string_view bytes, std::uint64_t seed = 0);

}  // namespace turnout::inline base
