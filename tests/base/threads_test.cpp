#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <latch>

#include "base/resource_limits.h"
#include "base/thread_pool.h"
#include "support/support.h"

namespace turnout::inline base {
namespace {

using namespace test;

using testing::Each;
using testing::ElementsAre;

// Returns only if every thread of the pool takes part.
std::vector<pid_t> gather_threads(ThreadPool& pool) {
  std::vector<pid_t> ids(pool.threads());
  std::latch all_here(static_cast<std::ptrdiff_t>(ids.size()));
  pool.for_each(ids.size(), [&](std::size_t i) {
    ids[i] = gettid();
    all_here.arrive_and_wait();
  });
  return ids;
}

// A thread that spins is in the state R, even while it waits for a processor.
bool is_asleep(pid_t thread) {
  std::string status;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
  return status.at(status.rfind(')') + 2) == 'S';
}

std::optional<double> quota_with(const std::map<std::string, std::string>& groups, const char* membership) {
  const TempDir root;
  root.write("proc/self/cgroup", membership);
  for (const auto& [file, contents] : groups) root.write("sys/fs/cgroup/" + file, contents);
  return cgroup_cpu_quota(root.path());
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    EXPECT_EQ(pool.threads(), threads);
    for (std::size_t count = 0; count < 300; ++count) {
      std::vector<int> runs(count);
      pool.for_each(count, [&](std::size_t i) { ++runs.at(i); });
      ASSERT_THAT(runs, Each(1));
    }
  }
}

TEST(ThreadPool, RangesCoverTheCount) {
  ThreadPool pool(2);
  std::vector<std::size_t> ends(10);
  pool.for_ranges(10, 4, [&](std::size_t begin, std::size_t end) { ends.at(begin) = end; });
  EXPECT_THAT(ends, ElementsAre(4, 0, 0, 0, 8, 0, 0, 0, 10, 0));
  pool.for_ranges(0, 4, [](std::size_t, std::size_t) { ADD_FAILURE(); });
}

TEST(ThreadPool, LoopsNest) {
  ThreadPool pool(3);
  std::vector<int> runs(400);
  pool.for_each(20, [&](std::size_t i) { pool.for_each(20, [&](std::size_t j) { ++runs[i * 20 + j]; }); });
  EXPECT_THAT(runs, Each(1));
}

TEST(ThreadPool, RethrowsAWorkersExceptionAndGoesOn) {
  ThreadPool pool(2);
  std::latch both_here(2);
  const pid_t caller = gettid();
  const auto fail_on_the_worker = [&](std::size_t) {
    both_here.arrive_and_wait();
    if (gettid() != caller) throw std::range_error("from the worker");
  };
  EXPECT_THROW(pool.for_each(2, fail_on_the_worker), std::range_error);
  EXPECT_THAT(gather_threads(pool), testing::Contains(caller).Times(1));
}

TEST(ThreadPool, ConcurrentCallersGetTheirOwnResultsAndExceptions) {
  ThreadPool pool(3);
  const auto call = [&pool](bool throws) {
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(17);
      const auto task = [&](std::size_t i) {
        if (throws && i == 9) throw std::range_error("mine");
        ++runs[i];
      };
      if (throws) {
        EXPECT_THROW(pool.for_each(runs.size(), task), std::range_error);
      } else {
        pool.for_each(runs.size(), task);
        EXPECT_THAT(runs, Each(1));
      }
    }
  };
  const std::jthread first(call, false);
  const std::jthread second(call, true);
  call(false);
}

TEST(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  ThreadPool pool(3);
  for (int round = 0; round < 2; ++round) {
    std::vector<pid_t> workers = gather_threads(pool);
    std::erase(workers, gettid());
    ASSERT_EQ(workers.size(), 2);
    for (int polls = 0; !std::ranges::all_of(workers, is_asleep); ++polls) {
      ASSERT_LT(polls, 30'000) << "the workers never went to sleep";
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

TEST(ThreadPool, RefusesAnImpossibleSize) {
  EXPECT_THAT(error_of([] { const ThreadPool pool(-1); }), testing::HasSubstr("from 1 to 1024"));
  EXPECT_THAT(error_of([] { const ThreadPool pool(1025); }), testing::HasSubstr("not 1025"));
}

TEST(CpuCount, FollowsTheAffinityMask) {
  EXPECT_EQ(ThreadPool(0).threads(), usable_cpus());
  const std::jthread pinned([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_cpus(), 1);
  });
}

TEST(CpuCount, ReadsCgroupV2) {
  EXPECT_EQ(quota_with({{"cpu.max", "150000 100000\n"}}, "0::/\n"), 1.5);
  EXPECT_EQ(quota_with({{"cpu.max", "max 100000\n"}}, "0::/\n"), std::nullopt);
  EXPECT_EQ(quota_with({{"cpu.max", "400000 100000\n"},
                        {"a/cpu.max", "200000 100000\n"},
                        {"a/b/cpu.max", "300000 100000\n"},
                        {"other/cpu.max", "100000 100000\n"}},
                       "0::/a/b\n"),
            2);
}

TEST(CpuCount, ReadsCgroupV1) {
  const char* membership = "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1\n0::/\n";
  const auto groups = [](const char* quota) {
    return std::map<std::string, std::string>{{"cpu,cpuacct/cpu.cfs_quota_us", quota},
                                              {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                                              {"cpuset/cpu.cfs_quota_us", "1000\n"},
                                              {"cpuset/cpu.cfs_period_us", "100000\n"}};
  };
  EXPECT_EQ(quota_with(groups("50000\n"), membership), 0.5);
  EXPECT_EQ(quota_with(groups("-1\n"), membership), std::nullopt);
}

TEST(CpuCount, IgnoresWhatItCannotRead) {
  EXPECT_EQ(cgroup_cpu_quota(TempDir().path()), std::nullopt);
  EXPECT_EQ(quota_with({{"cpu.max", "100000 100000\n"}}, "nonsense\n"), std::nullopt);
  EXPECT_EQ(quota_with({{"cpu.max", "100000 0\n"}}, "0::/\n"), std::nullopt);
}

}  // namespace
}  // namespace turnout::inline base
