#include "base/file_lock.h"

#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/file.h"
#include "support/support.h"

namespace turnout::inline base {
namespace {

using namespace test;

bool is_locked(const std::filesystem::path& path) {
  return flock(open_regular_file(path).descriptor.get(), LOCK_EX | LOCK_NB) != 0;
}

TEST(FileLock, IsNotLeftToAForkedChild) {
  const TempDir dir;
  const std::filesystem::path locked = dir.write("locked", "");
  pid_t child = 0;
  {
    const FileLock lock(locked);
    AtomicFile written(dir / "written");
    EXPECT_TRUE(is_locked(locked));
    child = fork();
    if (child == 0) {
      for (;;) pause();
    }
    written.commit();
  }
  ASSERT_GT(child, 0);
  EXPECT_FALSE(is_locked(locked));
  EXPECT_FALSE(is_locked(dir / "written"));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST(FileLock, WaitsThroughSignals) {
  const TempDir dir;
  const std::filesystem::path path = dir.write("file", "");
  struct sigaction interrupting{};
  struct sigaction before{};
  interrupting.sa_handler = [](int /*number*/) {};
  sigaction(SIGUSR1, &interrupting, &before);
  std::atomic<bool> is_held = true;
  std::thread waiter;
  {
    const FileLock lock(path);
    waiter = std::thread([&] {
      const FileLock second(path);
      EXPECT_FALSE(is_held);
    });
    for (int i = 0; i < 20; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      pthread_kill(waiter.native_handle(), SIGUSR1);
    }
    is_held = false;
  }
  waiter.join();
  sigaction(SIGUSR1, &before, nullptr);
}

}  // namespace
}  // namespace turnout::inline base
