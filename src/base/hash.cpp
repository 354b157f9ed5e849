#include "base/hash.h"

// Only the older interface lets a hash's state be stored.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fmt/format.h>
#include <openssl/sha.h>
#include <xxhash.h>
#ifdef TURNOUT_XXHASH_DISPATCHES
#include <xxh_x86dispatch.h>  // redirects the calls
#endif

#include <array>
#include <cstring>

namespace turnout::inline base {
namespace {

// An invalid state starts anew, and so ends in a hash that does not match.
SHA256_CTX context_of(const std::string& state) {
  SHA256_CTX context{};
  if (state.size() == sizeof context) std::memcpy(&context, state.data(), sizeof context);
  if (context.md_len != SHA256_DIGEST_LENGTH || context.num >= SHA256_CBLOCK) SHA256_Init(&context);
  return context;
}

}  // namespace

void Sha256::add(std::string_view bytes) {
  SHA256_CTX context = context_of(state_);
  SHA256_Update(&context, bytes.data(), bytes.size());
  state_.assign(reinterpret_cast<const char*>(&context), sizeof context);
}

std::string Sha256::hex() const {
  SHA256_CTX context = context_of(state_);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_hex(std::initializer_list<std::string_view> parts) {
  Sha256 hash;
  for (const std::string_view part : parts) hash.add(part);
  return hash.hex();
}

std::string sha1_hex(std::initializer_list<std::string_view> parts) {
  SHA_CTX context{};
  SHA1_Init(&context);
  for (const std::string_view part : parts) SHA1_Update(&context, part.data(), part.size());
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1_Final(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::uint64_t fast_hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace turnout::inline base
