#include "base/file.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <system_error>

#include "base/file_descriptor.h"
#include "base/huge_pages.h"
#include "base/resource_limits.h"
#include "base/thread_pool.h"

namespace turnout::inline base {

std::string system_error_text() {
  std::string text = std::generic_category().message(errno);
  if (!text.empty()) text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

CopiedFile::CopiedFile(const std::filesystem::path& path, int threads) {
  constexpr std::size_t kPartBytes = std::size_t{4} << 20;  // whole huge pages
  constexpr int kMaxThreads = 4;                            // more would only wait for memory
  const RegularFile file = open_regular_file(path);
  size_ = file.status.st_size;
  memory_ = allocate_pages(size_);
  ThreadPool pool(size_ < 2 * kPartBytes ? 1 : std::min(threads == 0 ? usable_cpus() : threads, kMaxThreads));
  pool.for_ranges(size_, kPartBytes, [&](std::size_t begin, std::size_t end) {
    read_at(file, path, begin, {memory_.get() + begin, end - begin});
  });
}

std::string read_file(const std::filesystem::path& path) {
  const RegularFile file = open_regular_file(path);
  std::string contents(file.status.st_size, '\0');
  read_at(file, path, 0, contents);
  return contents;
}

}  // namespace turnout::inline base
