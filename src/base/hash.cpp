#include "base/hash.h"

// Only the older interface lets a hash's state be stored.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fmt/format.h>
#include <openssl/opensslv.h>
#include <openssl/sha.h>
#include <xxhash.h>
#ifdef TURNOUT_XXHASH_DISPATCHES
#include <xxh_x86dispatch.h>  // redirects the calls
#endif

#include <array>
#include <cstring>

#include "base/lazy_library.h"
#include "base/sha256.h"

namespace turnout::inline base {
namespace {

struct Libcrypto {
  LazyLibrary library{"libcrypto", OPENSSL_SHLIB_VERSION, TURNOUT_LIBRARY_FOLDER, "checking a model's files"};
  decltype(&SHA256_Init) begin_sha256 = TURNOUT_FIND(library, SHA256_Init);
  decltype(&SHA256_Update) add_sha256 = TURNOUT_FIND(library, SHA256_Update);
  decltype(&SHA256_Final) finish_sha256 = TURNOUT_FIND(library, SHA256_Final);
  decltype(&SHA1_Init) begin_sha1 = TURNOUT_FIND(library, SHA1_Init);
  decltype(&SHA1_Update) add_sha1 = TURNOUT_FIND(library, SHA1_Update);
  decltype(&SHA1_Final) finish_sha1 = TURNOUT_FIND(library, SHA1_Final);
};

const Libcrypto& libcrypto() {
  static const Libcrypto loaded;
  return loaded;
}

// A state that is not one starts anew, and so ends in a hash that does not match.
SHA256_CTX context_of(const std::string& state) {
  SHA256_CTX context{};
  if (state.size() == sizeof context) std::memcpy(&context, state.data(), sizeof context);
  if (context.md_len != SHA256_DIGEST_LENGTH || context.num >= SHA256_CBLOCK)
    libcrypto().begin_sha256(&context);
  return context;
}

}  // namespace

void Sha256::add(std::string_view bytes) {
  SHA256_CTX context = context_of(state_);
  libcrypto().add_sha256(&context, bytes.data(), bytes.size());
  state_.assign(reinterpret_cast<const char*>(&context), sizeof context);
}

std::string Sha256::hex() const {
  SHA256_CTX context = context_of(state_);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  libcrypto().finish_sha256(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_hex(std::initializer_list<std::string_view> parts) {
  Sha256 hash;
  for (const std::string_view part : parts) hash.add(part);
  return hash.hex();
}

std::string sha1_hex(std::initializer_list<std::string_view> parts) {
  SHA_CTX context{};
  libcrypto().begin_sha1(&context);
  for (const std::string_view part : parts) libcrypto().add_sha1(&context, part.data(), part.size());
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  libcrypto().finish_sha1(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::uint64_t fast_hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace turnout::inline base
