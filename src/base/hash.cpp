#include "base/hash.h"

#include <openssl/evp.h>
#include <xxhash.h>
#ifdef TURNOUT_XXHASH_DISPATCHES
#include <xxh_x86dispatch.h>  // redirects the calls
#endif

#include <array>
#include <memory>

#include "base/fail.h"
#include "base/lazy_library.h"

namespace turnout {
namespace {

struct Libcrypto {
  LazyLibrary library{"libcrypto", OPENSSL_SHLIB_VERSION, TURNOUT_LIBRARY_FOLDER, "checking a model's files"};
  decltype(&EVP_MD_CTX_new) new_context = TURNOUT_FIND(library, EVP_MD_CTX_new);
  decltype(&EVP_MD_CTX_free) free_context = TURNOUT_FIND(library, EVP_MD_CTX_free);
  decltype(&EVP_DigestInit_ex) begin = TURNOUT_FIND(library, EVP_DigestInit_ex);
  decltype(&EVP_DigestUpdate) add = TURNOUT_FIND(library, EVP_DigestUpdate);
  decltype(&EVP_DigestFinal_ex) finish = TURNOUT_FIND(library, EVP_DigestFinal_ex);
  decltype(&EVP_sha256) sha256 = TURNOUT_FIND(library, EVP_sha256);
  decltype(&EVP_sha1) sha1 = TURNOUT_FIND(library, EVP_sha1);
  decltype(&EVP_MD_get0_name) name_of = TURNOUT_FIND(library, EVP_MD_get0_name);
};

const Libcrypto& libcrypto() {
  static const Libcrypto loaded;
  return loaded;
}

std::string digest_hex(const EVP_MD* algorithm, std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(libcrypto().new_context(),
                                                                        libcrypto().free_context);
  bool ok = context && libcrypto().begin(context.get(), algorithm, nullptr) == 1;
  for (const std::string_view part : parts)
    ok = ok && libcrypto().add(context.get(), part.data(), part.size()) == 1;
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (!ok || libcrypto().finish(context.get(), digest.data(), &size) != 1) {
    fail("OpenSSL cannot compute {}; check its configuration", libcrypto().name_of(algorithm));
  }
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex;
}

}  // namespace

std::string sha256_hex(std::initializer_list<std::string_view> parts) {
  return digest_hex(libcrypto().sha256(), parts);
}

std::string sha1_hex(std::initializer_list<std::string_view> parts) {
  return digest_hex(libcrypto().sha1(), parts);
}

std::uint64_t fast_hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace turnout
