#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <random>
#include <system_error>

#include "base/cpu_count.h"
#include "base/fail.h"
#include "base/huge_pages.h"
#include "base/thread_pool.h"

namespace turnout {
namespace {

class ClosesOnExit {
 public:
  explicit ClosesOnExit(int descriptor) : descriptor_(descriptor) {}
  ~ClosesOnExit() { close(descriptor_); }
  ClosesOnExit(const ClosesOnExit&) = delete;
  ClosesOnExit& operator=(const ClosesOnExit&) = delete;

 private:
  int descriptor_;
};

// Makes a rename durable. Some file systems cannot, and the file is whole either way.
void sync_folder_of(const std::filesystem::path& file) {
  const int descriptor =
      open(file.has_parent_path() ? file.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  const ClosesOnExit closes(descriptor);
  fsync(descriptor);
}

int open_to_read(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail("{}: cannot open: {}; check the path", path.string(), system_error_text());
  return descriptor;
}

std::size_t regular_size(int descriptor, const std::filesystem::path& path) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail("{}: cannot read: {}", path.string(), system_error_text());
  if (!S_ISREG(status.st_mode)) {
    fail("{}: is a {}; name a regular file", path.string(),
         S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
  }
  return status.st_size;
}

}  // namespace

std::string system_error_text() {
  std::string text = std::generic_category().message(errno);
  if (!text.empty()) text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

MappedFile::MappedFile(const std::filesystem::path& path) {
  const int descriptor = open_to_read(path);
  const ClosesOnExit closes(descriptor);
  const std::size_t size = regular_size(descriptor, path);
  if (size == 0) return;
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail("{}: cannot read: {}", path.string(), system_error_text());
  address_ = address;
  size_ = size;
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

CopiedFile::CopiedFile(const std::filesystem::path& path, int threads) {
  constexpr std::size_t kPartBytes = std::size_t{4} << 20;  // whole huge pages
  constexpr int kMaxThreads = 4;                            // more would only wait for memory
  const int descriptor = open_to_read(path);
  const ClosesOnExit closes(descriptor);
  size_ = regular_size(descriptor, path);
  memory_ = allocate_pages(size_);
  ThreadPool pool(size_ < 2 * kPartBytes ? 1 : std::min(threads == 0 ? usable_cpus() : threads, kMaxThreads));
  pool.for_ranges(size_, kPartBytes, [&](std::size_t begin, std::size_t end) {
    while (begin < end) {
      const ssize_t count = pread(descriptor, memory_.get() + begin, end - begin, static_cast<off_t>(begin));
      if (count < 0 && errno != EINTR) fail("{}: cannot read: {}", path.string(), system_error_text());
      if (count == 0) fail("{}: was cut short while it was being read; try again", path.string());
      if (count > 0) begin += count;
    }
  });
}

std::string read_file(const std::filesystem::path& path) {
  return std::string(MappedFile(path).bytes());
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(path) {
  struct stat existing{};
  const bool replaces = stat(path.c_str(), &existing) == 0;
  if (replaces && !S_ISREG(existing.st_mode)) {
    fail("{}: cannot write: it is not a regular file; name a file", path.string());
  }
  std::error_code ignored;
  if (replaces && std::filesystem::is_symlink(path, ignored))
    path_ = std::filesystem::canonical(path, ignored);

  std::random_device random;
  temporary_ = path_.parent_path() / fmt::format(".turnout-{:08x}{:08x}.tmp", random(), random());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to_write();
  if (replaces) fchmod(descriptor_, existing.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to_write();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail_to_write();
  temporary_.clear();
  sync_folder_of(path_);
}

void AtomicFile::fail_to_write() const {
  const std::string cause = system_error_text();
  fail("{}: cannot write: {}; check that its folder exists, is writable and has room", path_.string(), cause);
}

}  // namespace turnout
