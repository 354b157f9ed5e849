#include "inference/kernels/dispatch.h"

#include <string>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/utf8.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace turnout::inference::kernels {

std::vector<const Kernels*> supported() {
  std::vector<const Kernels*> sets{&plain};
#ifdef __x86_64__
  // These built-ins also check that the operating system saves the wide registers.
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(&avx2);

  constexpr unsigned kAvxVnniBit = 1U << 4;  // older compilers have no name for it
  unsigned eax = 0;
  unsigned unused = 0;
  if (__get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & kAvxVnniBit) != 0) {
    sets.push_back(&avx_vnni);
  }
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512vnni")) {
    sets.push_back(&avx512_vnni);
  }
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) sets.push_back(&neon);
#endif
  return sets;
}

const Kernels& named(std::string_view name) {
  std::string choices;
  for (const Kernels* set : supported()) {
    if (name == set->name) return *set;
    choices += fmt::format("{}{}", choices.empty() ? "" : ", ", set->name);
  }
  fail("TURNOUT_ISA: this processor has no instruction set '{}'; unset it, or choose one of: {}",
       excerpt(name), choices);
}

const Kernels& active() {
  static const Kernels& chosen = []() -> const Kernels& {
    const auto forced = environment("TURNOUT_ISA");
    return forced ? named(*forced) : *supported().back();
  }();
  return chosen;
}

}  // namespace turnout::inference::kernels
