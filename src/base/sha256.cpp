#include "base/sha256.h"

// Only the older interface lets a hash's state be stored.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fmt/format.h>
#include <openssl/opensslv.h>
#include <openssl/sha.h>

#include <array>
#include <cstring>

#include "base/lazy_library.h"

namespace turnout {
namespace {

struct Sha256Functions {
  LazyLibrary library{"libcrypto", OPENSSL_SHLIB_VERSION, TURNOUT_LIBRARY_FOLDER, "checking a model's files"};
  decltype(&SHA256_Init) begin = TURNOUT_FIND(library, SHA256_Init);
  decltype(&SHA256_Update) add = TURNOUT_FIND(library, SHA256_Update);
  decltype(&SHA256_Final) finish = TURNOUT_FIND(library, SHA256_Final);
};

const Sha256Functions& functions() {
  static const Sha256Functions loaded;
  return loaded;
}

// A state that is not one starts anew, and so ends in a hash that does not match.
SHA256_CTX context_of(const std::string& state) {
  SHA256_CTX context{};
  if (state.size() == sizeof context) std::memcpy(&context, state.data(), sizeof context);
  if (context.md_len != SHA256_DIGEST_LENGTH || context.num >= SHA256_CBLOCK) functions().begin(&context);
  return context;
}

}  // namespace

void Sha256::add(std::string_view bytes) {
  SHA256_CTX context = context_of(state_);
  functions().add(&context, bytes.data(), bytes.size());
  state_.assign(reinterpret_cast<const char*>(&context), sizeof context);
}

std::string Sha256::hex() const {
  SHA256_CTX context = context_of(state_);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  functions().finish(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace turnout
