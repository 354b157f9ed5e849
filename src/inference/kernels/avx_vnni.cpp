#include "inference/kernels/int8_tiles.h"
#include "inference/kernels/table.h"
#include "inference/kernels/x86.h"

namespace turnout::inference::kernels {
namespace {

struct AvxVnni : Ymm<struct ThisFile> {
  [[gnu::always_inline]] static Ints dot_quads(Ints sums, Ints weights, Ints inputs) {
#ifdef TURNOUT_EMULATE_X86
    return ints(_mm256_dpbusd_epi32(raw(sums), raw(weights), raw(inputs)));
#else
    return ints(_mm256_dpbusd_avx_epi32(raw(sums), raw(weights), raw(inputs)));
#endif
  }
};

}  // namespace

const Kernels avx_vnni =
    make_table<AvxVnni>("avx-vnni", Int8Tiles<AvxVnni>::dot_product<2>, AvxVnni::dot_byte_rows);

}  // namespace turnout::inference::kernels
