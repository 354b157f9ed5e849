#include "base/read_lease.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>

namespace turnout::inline base {
namespace {

// The signal goes to one thread, which waits for it, so the program's handlers are left alone. A stray one is
// ignored.
constexpr int kSignal = SIGURG;

// FUSE and the folders that a virtual machine shares grant leases too, but are also written from elsewhere.
bool sees_every_write(const FileDescriptor& file) {
  constexpr std::uint32_t kZfsMagic = 0x2fc12fc1;
  constexpr std::array<std::uint32_t, 9> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,      BTRFS_SUPER_MAGIC,
                                                F2FS_SUPER_MAGIC, TMPFS_MAGIC,          OVERLAYFS_SUPER_MAGIC,
                                                SQUASHFS_MAGIC,   EROFS_SUPER_MAGIC_V1, kZfsMagic};
  struct statfs system{};
  return fstatfs(file.get(), &system) == 0 &&
         std::ranges::count(kLocal, static_cast<std::uint32_t>(system.f_type)) > 0;
}

// A thread that calls a function each time it gets the signal.
class Listener {
 public:
  explicit Listener(void (*on_signal)()) {
    std::promise<pid_t> started;
    std::future<pid_t> id = started.get_future();
    thread_ = std::thread([this, on_signal, started = std::move(started)]() mutable {
      sigset_t signals;
      sigfillset(&signals);
      pthread_sigmask(SIG_BLOCK, &signals, nullptr);
      started.set_value(gettid());
      sigemptyset(&signals);
      sigaddset(&signals, kSignal);
      while (!is_done_) {
        sigwaitinfo(&signals, nullptr);
        on_signal();
      }
    });
    id_ = id.get();
  }
  ~Listener() {
    is_done_ = true;
    pthread_kill(thread_.native_handle(), kSignal);
    thread_.join();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  pid_t id() const { return id_; }

 private:
  std::atomic<bool> is_done_ = false;
  pid_t id_ = 0;
  std::thread thread_;
};

struct Leases {
  struct Held {
    FileDescriptor file;  // none once the lease has ended
    std::function<void()> before_write;

    // Closing alone would leave the lease to a child that has been forked and has not yet closed its own
    // copy.
    void end() {
      if (file) fcntl(file.get(), F_SETLEASE, F_UNLCK);
      file = FileDescriptor();
    }
  };

  std::mutex mutex;
  std::map<const ReadLease*, Held> held;
  std::unique_ptr<Listener> listener;  // only while it is needed
};

Leases& leases();

// A lease that outlived the parent in its child would keep writers waiting for nobody.
void forget_in_child() {
  for (auto& [lease, held] : leases().held) held.file = FileDescriptor();
  std::ignore = leases().listener.release();  // its thread is not here
  leases().mutex.unlock();
}

// Never destroyed, since a static router may hold a lease to the very end.
Leases& leases() {
  static Leases* const all = [] {
    pthread_atfork([] { leases().mutex.lock(); }, [] { leases().mutex.unlock(); }, forget_in_child);
    return new Leases;
  }();
  return *all;
}

// Signals merge, so each lease is asked whether a writer waits for it.
void let_writers_in() {
  const std::scoped_lock lock(leases().mutex);
  for (auto& [lease, held] : leases().held) {
    if (!held.file || fcntl(held.file.get(), F_GETLEASE) == F_RDLCK) continue;
    held.before_write();
    held.end();
  }
}

}  // namespace

ReadLease::ReadLease(const std::filesystem::path& path, const RegularFile& file,
                     std::function<void()> before_write) {
  if (!sees_every_write(file.descriptor)) return;
  // Opened anew, because a mapping keeps its own open file alive, in children too, and a lease with it.
  FileDescriptor own(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (fstat(own.get(), &status) != 0 || status.st_dev != file.status.st_dev ||
      status.st_ino != file.status.st_ino) {
    return;
  }

  const std::scoped_lock lock(leases().mutex);
  try {
    if (!leases().listener) leases().listener = std::make_unique<Listener>(let_writers_in);
  } catch (const std::system_error&) {
    return;  // no thread could be started
  }
  const f_owner_ex owner{F_OWNER_TID, leases().listener->id()};
  was_granted_ = fcntl(own.get(), F_SETSIG, kSignal) == 0 && fcntl(own.get(), F_SETOWN_EX, &owner) == 0 &&
                 fcntl(own.get(), F_SETLEASE, F_RDLCK) == 0;
  if (was_granted_) leases().held[this] = {std::move(own), std::move(before_write)};
}

ReadLease::~ReadLease() {
  std::unique_ptr<Listener> idle;  // joined after the mutex is free, since its thread takes that
  const std::scoped_lock lock(leases().mutex);
  if (auto own = leases().held.extract(this)) own.mapped().end();
  if (leases().held.empty()) idle = std::move(leases().listener);
}

}  // namespace turnout::inline base
