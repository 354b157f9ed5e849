#include "base/huge_pages.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace turnout::inline base {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kCacheLine = 64;

// Asks for huge pages under the part of a range that they fit into. Touching new memory then takes one page
// fault in place of 512. It is only advice, which some systems ignore.
void advise_huge_pages(void* start, std::size_t bytes) {
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

std::shared_ptr<char> allocate_pages(std::size_t bytes) {
  const std::size_t unit = bytes < kHugePage ? kCacheLine : kHugePage;
  const std::size_t rounded = (bytes + unit - 1) / unit * unit;
  const std::align_val_t alignment{unit};
  void* memory = ::operator new(rounded, alignment);
  advise_huge_pages(memory, rounded);
  return {static_cast<char*>(memory), [alignment](char* unused) { ::operator delete(unused, alignment); }};
}

void start_heap_in_huge_pages() {
#ifdef __GLIBC__
  // The highest values that glibc moves these to by itself. The block below then comes from the heap, and
  // stays there when it is freed.
  constexpr int kMapFrom = 32 << 20;
  if (mallopt(M_MMAP_THRESHOLD, kMapFrom) == 0 || mallopt(M_TRIM_THRESHOLD, 2 * kMapFrom) == 0) return;
  constexpr std::size_t kBytes = kMapFrom - kHugePage;
  void* block = std::malloc(kBytes);
  if (block != nullptr) advise_huge_pages(block, kBytes);
  std::free(block);
#endif
}

}  // namespace turnout::inline base
