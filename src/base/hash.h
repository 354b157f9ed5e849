#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace turnout::inline base {

// An incremental SHA-256 whose state can be stored, so that another process can resume it.
class Sha256 {
 public:
  // `state` is what state() gave; with none it starts anew.
  explicit Sha256(std::string_view state = {}) : state_(state) {}

  void add(std::string_view bytes);
  // The digest of the bytes so far, in lower-case hexadecimal.
  std::string hex() const;
  const std::string& state() const { return state_; }

 private:
  std::string state_;
};

// These digest the parts one after another, and give lower-case hexadecimal.
std::string sha256_hex(std::initializer_list<std::string_view> parts);
std::string sha1_hex(std::initializer_list<std::string_view> parts);

// XXH3, which runs at the speed of memory. It detects damage, not forgery.
std::uint64_t fast_hash(std::string_view bytes, std::uint64_t seed = 0);

}  // namespace turnout::inline base
