#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace turnout::inline base {

std::string system_error_text() {
  std::string text = std::generic_category().message(errno);
  if (!text.empty()) text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

RegularFile open_regular_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  RegularFile file{FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), {}};
  if (!file.descriptor) fail("{}: cannot open: {}; check the path", path.string(), system_error_text());
  if (fstat(file.descriptor.get(), &file.status) != 0)
    fail("{}: cannot read: {}", path.string(), system_error_text());
  if (!S_ISREG(file.status.st_mode)) {
    fail("{}: is a {}; name a regular file", path.string(),
         S_ISDIR(file.status.st_mode) ? "folder" : "pipe or device");
  }
  return file;
}

void read_at(const RegularFile& file, const std::filesystem::path& path, std::size_t offset,
             std::span<char> out) {
  while (!out.empty()) {
    const ssize_t count = pread(file.descriptor.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR) fail("{}: cannot read: {}", path.string(), system_error_text());
    if (count == 0) fail("{}: was cut short while it was being read; try again", path.string());
    if (count < 0) continue;
    offset += count;
    out = out.subspan(count);
  }
}

FileDescriptor unnamed_file(const std::filesystem::path& folder, mode_t mode) {
  return FileDescriptor(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

std::string read_file(const std::filesystem::path& path) {
  const RegularFile file = open_regular_file(path);
  std::string contents(file.status.st_size, '\0');
  read_at(file, path, 0, contents);
  return contents;
}

}  // namespace turnout::inline base
