#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace turnout {

// A report on long work. A task's last report has done == total.
struct Progress {
  enum class Unit { kItems, kBytes };

  std::string_view task;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  Unit unit = Unit::kItems;
};

// Called on the thread that asked for the work. An exception thrown here abandons the work and reaches the
// caller.
using ProgressCallback = std::function<void(const Progress&)>;

// How work is run. Nothing here changes a result.
struct Runtime {
  int threads = 0;  // 0: as many as the process may use, by its affinity mask and cgroup quota
  ProgressCallback progress{};
};

// The arithmetic of the model's matrix products. kF32 is the reference, and several times slower.
enum class Precision { kInt8, kF32 };

}  // namespace turnout
