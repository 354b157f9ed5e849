#include "base/lazy_library.h"

#include <dlfcn.h>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::inline base {

LazyLibrary::LazyLibrary(std::string_view name, int version, std::string_view folder,
                         std::string_view purpose)
    : file_(fmt::format("{}.so.{}", name, version)), handle_(dlopen(file_.c_str(), RTLD_LAZY)) {
  if (handle_ != nullptr) return;
  const std::string cause = printable(dlerror());
  // A wheel's copy. It comes second, since the system's gets its security updates and knows its settings.
  handle_ = dlopen(("turnout-" + file_).c_str(), RTLD_LAZY);
  if (handle_ != nullptr) return;
  handle_ = dlopen(fmt::format("{}/{}", folder, file_).c_str(), RTLD_LAZY);
  if (handle_ == nullptr) fail("{}; install {}, which is needed for {}", cause, name, purpose);
}

void* LazyLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("{}: has no function {}; install a newer version", file_, name);
  return address;
}

}  // namespace turnout::inline base
