#pragma once

#include <cstddef>

#include "base/thread_pool.h"

namespace turnout::routing {

// Calls task(i) for each i below `count`, on the pool's threads if there is one.
template <typename Task>
void share_work(ThreadPool* pool, std::size_t count, const Task& task) {
  if (pool != nullptr) return pool->for_each(count, task);
  for (std::size_t i = 0; i < count; ++i) task(i);
}

}  // namespace turnout::routing
