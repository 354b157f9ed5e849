#include "speed_limit.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"
#include "speed_turns.h"

namespace turnout::bench {
namespace {

struct Call {
  Clock::time_point start;
  Clock::time_point end;
  const std::uint8_t* weights = nullptr;
  std::size_t bytes = 0;
};

// A kernel is a plain function, so its notes have nowhere else to go.
struct Log {
  bool open = false;
  std::vector<Call> calls = std::vector<Call>(std::size_t{1} << 16);
  std::atomic<std::size_t> count = 0;
};

Log& call_log() {
  static Log log;
  return log;
}

void watched_product(const inference::kernels::Int8Product& product) {
  static const auto multiply = inference::kernels::active().int8_product;
  Log& log = call_log();
  if (!log.open) {
    multiply(product);
    return;
  }
  const auto start = Clock::now();
  multiply(product);
  const Call call{start, Clock::now(), product.weights,
                  product.columns * product.blocks * inference::kernels::kBlock};
  log.calls.at(log.count++) = call;
}

struct PeakLoop {
  std::size_t multiplications;  // in one turn
  void (*run)(std::size_t turns);
};

#ifdef __x86_64__
// Twelve independent sums hide the latency. It is assembly so that nothing is folded away or spilled.
#define TURNOUT_PEAK_LOOP(step)                                                                          \
  [](std::size_t turns) {                                                                                \
    asm volatile(".p2align 6\n1:\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" step                             \
                 "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                                   \
                 : "+r"(turns)                                                                           \
                 :                                                                                       \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                   "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                \
  }
#endif

PeakLoop peak_loop(std::string_view name) {
#ifdef __x86_64__
  constexpr std::size_t kSums = 12;
  if (name == "avx2") {
    return {kSums * 32, TURNOUT_PEAK_LOOP(
                            "vpmaddubsw %%ymm14, %%ymm15, %%ymm13\nvpaddw %%ymm13, %%ymm\\sum, %%ymm\\sum")};
  }
  if (name == "avx-vnni")
    return {kSums * 32, TURNOUT_PEAK_LOOP("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\sum")};
  if (name == "avx512-vnni") return {kSums * 64, TURNOUT_PEAK_LOOP("vpdpbusd %%zmm14, %%zmm15, %%zmm\\sum")};
#endif
  fail("the peak rate of the kernels '{}' cannot be measured; leave out the part 'limit'", name);
}

}  // namespace

std::size_t Products::weight_bytes() const {
  std::size_t total = 0;
  for (const auto& [start, bytes] : weights) total += bytes;
  return total;
}

const inference::kernels::Kernels& watched_kernels() {
  static const inference::kernels::Kernels table = [] {
    inference::kernels::Kernels copy = inference::kernels::active();
    copy.int8_product = watched_product;
    return copy;
  }();
  return table;
}

Products watch_products(const std::function<void()>& pass) {
  Log& log = call_log();
  log.count = 0;
  log.open = true;
  pass();
  log.open = false;

  std::vector<Call> calls(log.calls.data(), log.calls.data() + log.count);
  std::sort(calls.begin(), calls.end(), [](const Call& a, const Call& b) { return a.start < b.start; });
  Products products;
  Clock::time_point counted;
  for (const Call& call : calls) {
    products.weights[call.weights] = call.bytes;
    if (call.end <= counted) continue;
    products.time += nanoseconds(call.end - std::max(call.start, counted));
    counted = call.end;
  }
  return products;
}

double time_streaming(const Products& products, std::size_t places, ThreadPool& pool) {
  constexpr std::size_t kLine = 64;
  const std::vector<std::pair<const std::uint8_t*, std::size_t>> ranges(products.weights.begin(),
                                                                        products.weights.end());
  return time_of([&] {
    pool.for_each(ranges.size(), [&](std::size_t i) {
      const volatile std::uint8_t* const start = ranges[i].first;
      const std::size_t bytes = ranges[i].second;
      const std::size_t stretch = bytes / places;
      for (std::size_t offset = 0; offset < stretch; offset += kLine) {
        for (std::size_t at = offset; at < bytes; at += stretch) {
          [[maybe_unused]] const std::uint8_t read = start[at];
        }
      }
    });
  });
}

double time_at_peak(std::size_t multiplications, ThreadPool& pool) {
  const PeakLoop loop = peak_loop(inference::kernels::active().name);
  const std::size_t tasks = 16 * pool.threads();
  const std::size_t turns = std::max<std::size_t>(multiplications / loop.multiplications / tasks, 1);
  return time_of([&] { pool.for_each(tasks, [&](std::size_t /*task*/) { loop.run(turns); }); });
}

}  // namespace turnout::bench
