#include "inference/hub/writable_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/fail.h"

namespace turnout::inference {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kLockPollTime{50};
constexpr mode_t kLockMode = 0664;  // so that a group can share the cache
constexpr mode_t kFileMode = 0666;
constexpr std::uint64_t kMegabyte = 1'000'000;

}  // namespace

void fail_to_write(const fs::path& path, const char* variable, int error) {
  errno = error;
  fail("{}: cannot write: {}; make room or allow writing there, or set {} to another folder", path.string(),
       system_error_text(), variable);
}

void make_folder_of(const fs::path& file, const char* variable) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) fail_to_write(file.parent_path(), variable, error.value());
}

void check_room(const fs::path& folder, std::uint64_t bytes, const char* variable) {
  std::error_code unknown;
  fs::path existing = folder;
  while (!fs::exists(existing, unknown) && existing.has_relative_path()) existing = existing.parent_path();
  const fs::space_info space = fs::space(existing, unknown);
  if (unknown || space.capacity == 0 || space.available >= bytes) return;
  fail(
      "{}: the download needs {} MB, more than the disk has ({} MB free); make room, or set {} to another "
      "folder",
      folder.string(), (bytes - 1) / kMegabyte + 1, space.available / kMegabyte, variable);
}

WritableFile::WritableFile(const fs::path& path, const char* variable) : path_(path), variable_(variable) {
  make_folder_of(path, variable);
  file_ = FileDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, kFileMode));
  if (!file_) fail_to_write(path, variable);
}

void WritableFile::lock(const std::function<void()>& while_waiting) const {
  fchmod(file_.get(), kLockMode);
  while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
    while_waiting();
    std::this_thread::sleep_for(kLockPollTime);
  }
}

void WritableFile::write_at(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno != EINTR) fail_to_write(path_, variable_);
    if (written <= 0) continue;
    bytes.remove_prefix(written);
    offset += written;
  }
}

void WritableFile::sync() const {
  if (fsync(file_.get()) != 0) fail_to_write(path_, variable_);
}

}  // namespace turnout::inference
