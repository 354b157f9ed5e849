#include "inference/hub/file_hash.h"

#include <sys/stat.h>

#include <chrono>
#include <fstream>
#include <optional>
#include <thread>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "inference/hub/model_name.h"

namespace turnout::inference {
namespace {

namespace fs = std::filesystem;
using std::chrono::nanoseconds;

// File times advance with the kernel's timer, every 10 ms at most, or on old file systems every 2 s.
constexpr nanoseconds kFineTick = std::chrono::milliseconds(20);
constexpr nanoseconds kCoarseTick = std::chrono::seconds(2) + kFineTick;

struct FileState {
  std::string file;     // device and inode
  std::string version;  // size and times
  nanoseconds settled;  // from this time on, any write gives a new version

  bool operator==(const FileState&) const = default;
};

nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

std::optional<FileState> state_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const timespec modified = status.st_mtim;
  const timespec changed = status.st_ctim;
  return FileState{fmt::format("{:x}-{:x}", status.st_dev, status.st_ino),
                   fmt::format("{} {}.{:09} {}.{:09}", status.st_size, modified.tv_sec, modified.tv_nsec,
                               changed.tv_sec, changed.tv_nsec),
                   since_epoch(changed) + (changed.tv_nsec == 0 ? kCoarseTick : kFineTick)};
}

// A write in the same tick as the last one would leave the times as they are, so a hash taken within that
// tick must not be cached. A short tick is waited out.
bool wait_until_settled(const FileState& state) {
  const nanoseconds left = state.settled - std::chrono::system_clock::now().time_since_epoch();
  if (left > kFineTick) return false;
  std::this_thread::sleep_for(left);
  return true;
}

std::optional<std::string> read_cached_hash(const fs::path& note, const FileState& state, HashKind kind) {
  std::ifstream in(note);
  std::string version;
  std::string hash;
  std::getline(in, version);
  std::getline(in, hash);
  if (version != state.version || !is_blob_name(hash) || hash_kind_of(hash) != kind) return std::nullopt;
  return hash;
}

void write_cached_hash(const fs::path& note, const FileState& state, const std::string& hash) {
  std::error_code ignored;
  fs::create_directories(note.parent_path(), ignored);
  try {
    AtomicFile file(note);
    file.write(fmt::format("{}\n{}\n", state.version, hash));
    file.commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the file will be hashed again, that is all
  }
}

}  // namespace

HashKind hash_kind_of(std::string_view blob_name) {
  return is_sha256(blob_name) ? HashKind::kSha256 : HashKind::kGitBlob;
}

std::string hash_file(const fs::path& path, HashKind kind) {
  if (kind == HashKind::kGitBlob) {
    const MappedFile file(path);  // the hub gives large files the other kind
    return sha1_hex({fmt::format("blob {}{}", file.bytes().size(), '\0'), file.bytes()});
  }
  constexpr std::size_t kStepBytes = 1 << 20;
  const MappedFile file(path, MappedFile::Keep::kOnRequest);
  Sha256 hash;
  for (std::size_t at = 0; at < file.bytes().size(); at += kStepBytes)
    hash.add(file.read(at, kStepBytes).bytes);
  return hash.hex();
}

std::string cached_hash(const fs::path& path, HashKind kind) {
  const auto state = state_of(path);
  if (!state) return hash_file(path, kind);
  const fs::path note =
      turnout_cache_dir() / "hashes" / (state->file + (kind == HashKind::kSha256 ? ".sha256" : ".sha1"));
  if (const auto hash = read_cached_hash(note, *state, kind)) return *hash;

  const bool settled = wait_until_settled(*state);
  std::string hash = hash_file(path, kind);
  if (settled && state_of(path) == state) write_cached_hash(note, *state, hash);
  return hash;
}

}  // namespace turnout::inference
