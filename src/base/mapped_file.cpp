#include "base/mapped_file.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/file.h"
#include "base/huge_pages.h"
#include "base/read_lease.h"

namespace turnout::inline base {
namespace {

namespace fs = std::filesystem;

// The copy goes on a disk if one has room to spare, so that pages which are not in use take no memory.
FileDescriptor unnamed_copy(std::string_view bytes, const fs::path& cache) {
  for (const fs::path& folder : {cache, fs::path("/var/tmp")}) {
    struct statvfs disk{};
    if (statvfs(folder.c_str(), &disk) != 0 || disk.f_bavail * disk.f_frsize < 2 * bytes.size()) continue;
    if (FileDescriptor copy = unnamed_file(folder); copy && write_all(copy.get(), bytes)) return copy;
  }
  FileDescriptor copy(memfd_create("turnout", MFD_CLOEXEC));
  return copy && write_all(copy.get(), bytes) ? std::move(copy) : FileDescriptor();
}

// The mappings that have no lease, by their first byte.
struct UnleasedMappings {
  std::mutex mutex;
  std::map<const char*, const MappedFile::Mapping*> mappings;
};

// Never destroyed, since a static router may have a mapping to the very end.
UnleasedMappings& unleased() {
  static UnleasedMappings* const all = [] {
    const auto unlock = [] { unleased().mutex.unlock(); };
    pthread_atfork([] { unleased().mutex.lock(); }, unlock, unlock);
    return new UnleasedMappings;
  }();
  return *all;
}

}  // namespace

class MappedFile::Mapping {
 public:
  Mapping(fs::path path, RegularFile file) : path_(std::move(path)), file_(std::move(file)) {
    address_ = static_cast<char*>(mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, file_.descriptor.get(), 0));
    if (address_ == MAP_FAILED) fail("{}: cannot read: {}", path_.string(), system_error_text());
  }
  ~Mapping() {
    lease_.reset();
    {
      const std::scoped_lock lock(unleased().mutex);
      unleased().mappings.erase(address_);
    }
    munmap(address_, size());
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  // The mapping without a lease that these bytes lie in, if any.
  static const Mapping* unleased_at(std::string_view part) {
    const std::scoped_lock lock(unleased().mutex);
    const auto after = unleased().mappings.upper_bound(part.data());
    if (part.empty() || after == unleased().mappings.begin()) return nullptr;
    const Mapping* mapping = std::prev(after)->second;
    return std::less()(part.data(), mapping->bytes().data() + mapping->size()) ? mapping : nullptr;
  }

  std::string_view bytes() const { return {address_, size()}; }

  void protect(Keep what) {
    // The writer cannot be stopped for good, so there is nothing to do about a copy that fails.
    lease_.emplace(path_, file_, [this] { move_to_copy(bytes()); });
    if (lease_->was_granted()) return check();
    if (what == Keep::kAll) return keep(bytes());
    const std::scoped_lock lock(unleased().mutex);
    unleased().mappings[address_] = this;
  }

  std::shared_ptr<char> copy_of(std::string_view part) const {
    check();
    std::shared_ptr<char> copy = allocate_pages(part.size());
    read_at(file_, path_, part.data() - address_, {copy.get(), part.size()});
    check();
    return copy;
  }

  void keep(std::string_view part) const {
    const bool moved = move_to_copy(part);
    check();
    if (!moved) {
      fail("{}: there is no room for a copy of the {} bytes in use; make room in TURNOUT_CACHE or /var/tmp",
           path_.string(), part.size());
    }
  }

 private:
  std::size_t size() const { return file_.status.st_size; }

  // The time of change is left out, because renaming another file over this one sets it.
  void check() const {
    const auto version = [](const struct stat& status) {
      return std::tuple(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    };
    struct stat now{};
    if (fstat(file_.descriptor.get(), &now) != 0 || version(now) != version(file_.status))
      fail("{}: was overwritten after it was opened; load it again", path_.string());
  }

  // Threads that read the pages meanwhile see the same bytes throughout, as mremap() swaps them in one step.
  bool move_to_copy(std::string_view part) const {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const auto offset = static_cast<std::size_t>(part.data() - address_);
    const std::size_t begin = offset / page * page;
    const std::size_t length = std::min(size(), (offset + part.size() + page - 1) / page * page) - begin;
    const FileDescriptor copy = unnamed_copy(bytes().substr(begin, length), cache_);
    void* const pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, copy.get(), 0);
    if (pages == MAP_FAILED) return false;
    if (mremap(pages, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, address_ + begin) != MAP_FAILED)
      return true;
    munmap(pages, length);
    return false;
  }

  fs::path path_;
  fs::path cache_ = turnout_cache_dir();  // the lease's thread must not read the environment
  RegularFile file_;
  char* address_ = nullptr;
  std::optional<ReadLease> lease_;
};

MappedFile::MappedFile(const fs::path& path, Keep keep) {
  RegularFile file = open_regular_file(path);
  if (file.status.st_size == 0) return;
  mapping_ = std::make_unique<Mapping>(path, std::move(file));
  mapping_->protect(keep);
  bytes_ = mapping_->bytes();
}

MappedFile::~MappedFile() = default;

Tensor MappedFile::read(std::size_t offset, std::size_t size) const {
  const std::string_view part = bytes_.substr(offset, size);
  return read_mapped({"U8", {part.size()}, part, nullptr});
}

Tensor read_mapped(Tensor tensor) {
  if (const auto* mapping = MappedFile::Mapping::unleased_at(tensor.bytes)) {
    const std::shared_ptr<char> copy = mapping->copy_of(tensor.bytes);
    tensor.bytes = {copy.get(), tensor.bytes.size()};
    tensor.owner = copy;
  }
  return tensor;
}

void keep_mapped(std::string_view bytes) {
  if (const auto* mapping = MappedFile::Mapping::unleased_at(bytes)) mapping->keep(bytes);
}

}  // namespace turnout::inline base
