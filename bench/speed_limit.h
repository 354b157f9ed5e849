// The int8 products of a pass, and the two things that bound their speed. Times are in nanoseconds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>

#include "base/thread_pool.h"
#include "inference/kernels/kernels.h"

namespace turnout::bench {

struct Products {
  double time = 0;                                     // for which at least one thread was in a product
  std::map<const std::uint8_t*, std::size_t> weights;  // the ranges that they read, each with its size

  std::size_t weight_bytes() const;
};

// The active kernels, which note their int8 products while watch_products() runs.
const inference::kernels::Kernels& watched_kernels();
Products watch_products(const std::function<void()>& pass);

// Brings each cache line of the weights to a core once, reading each range at `places` places at a time.
double time_streaming(const Products& products, std::size_t places, ThreadPool& pool);

// So many multiplications of bytes, with their additions, in registers alone.
double time_at_peak(std::size_t multiplications, ThreadPool& pool);

}  // namespace turnout::bench
