#include "hub/part_cache.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "hub/repo_cache.h"
#include "hub/writable_file.h"

namespace turnout {
namespace {

namespace fs = std::filesystem;

constexpr const char* kVariable = "TURNOUT_CACHE";
// One request and one checksum: large enough to hide a request's round trips, small enough to lose.
constexpr std::uint64_t kStepBytes = 32 << 20;
constexpr std::uint64_t kChecksumBytes = sizeof(std::uint64_t);

std::uint64_t step_size(std::uint64_t start, std::uint64_t end) {
  return std::min(kStepBytes, end - start);
}

// Where a piece's file has the checksum of the step at `offset` in the piece.
std::uint64_t checksum_position(std::uint64_t offset) {
  return offset / kStepBytes * kChecksumBytes;
}

// Where it has the bytes themselves: on the first cache line after the checksums.
std::uint64_t data_position(std::uint64_t piece_bytes) {
  return (checksum_position(piece_bytes) / 64 + 1) * 64;
}

bool is_writable_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  return fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK) == 0;
}

}  // namespace

PartCache::PartCache(const std::string& repo)
    : folder_(turnout_cache_dir() / "parts" / cache_name_of(repo)) {}

std::optional<RemoteFile> PartCache::recorded(const std::string& commit, const std::string& name) const {
  RemoteFile file{name, commit, "", 0};
  std::string end;
  std::ifstream(folder_ / commit / name) >> file.blob >> file.size >> end;
  if (!is_sha256(file.blob) || end != "bytes") return std::nullopt;
  return file;
}

bool PartCache::record(const RemoteFile& file) const {
  if (recorded(file.commit, file.name) == file) return true;
  if (!is_writable_folder(folder_ / file.commit)) return false;
  AtomicFile note(folder_ / file.commit / file.name);
  note.write(fmt::format("{} {} bytes\n", file.blob, file.size));
  note.commit();
  return true;
}

void PartCache::check_room(std::uint64_t bytes) const {
  turnout::check_room(folder_, bytes, kVariable);
}

PartialFile::PartialFile(const PartCache& cache, RemoteFile file, std::function<HubClient&()> hub)
    : cache_(cache.folder()), file_(std::move(file)), hub_(std::move(hub)) {}

bool PartialFile::plan(const LayerOfTensor& wanted) {
  std::vector<TensorPlace> places;
  try {
    const auto start = first_bytes(std::min<std::uint64_t>(kSafetensorsStartBytes, file_.size));
    const auto header = start ? first_bytes(safetensors_header_end(start->bytes, file_.size)) : std::nullopt;
    if (!header) return false;
    places = tensor_places(header->bytes, file_.size);
  } catch (const DamagedFile& error) {
    fail("{} on the hub: {}; choose another model, or delete {} to download it again", file_.name,
         error.what(), cache_.string());
  }

  std::ranges::sort(places, {}, [](const TensorPlace& place) { return std::pair(place.begin, place.end); });
  std::optional<int> last_layer;
  for (TensorPlace& place : places) {
    const std::optional<int> layer = wanted(place.name);
    if (!layer || place.begin == place.end) continue;
    if (layer != last_layer || pieces_.back().end != place.begin) pieces_.push_back({place.begin});
    last_layer = layer;
    pieces_.back().end = place.end;
    pieces_.back().tensors.push_back(std::move(place));
  }
  for (Piece& piece : pieces_) find_sound_steps(piece);
  return true;
}

std::uint64_t PartialFile::missing_bytes() const {
  std::uint64_t bytes = 0;
  for (const Piece& piece : pieces_) bytes += piece.missing_bytes();
  return bytes;
}

std::optional<TensorMap> PartialFile::fetch(const ProgressCallback& progress) {
  const std::string task = "downloading part of " + file_.name;
  const std::uint64_t total = missing_bytes();
  std::uint64_t done = 0;
  TensorMap tensors;
  for (Piece& piece : pieces_) {
    done += piece.missing_bytes();
    const auto report = [&](std::uint64_t missing) {
      if (progress && missing <= done && done - missing < total) {
        progress({task, done - missing, total, Progress::Unit::kBytes});
      }
    };
    if (!complete(piece, report)) return std::nullopt;
    const Tensor whole = mapped(piece);
    for (const TensorPlace& place : piece.tensors) {
      tensors[place.name] = {place.dtype, place.shape,
                             whole.bytes.substr(place.begin - piece.begin, place.end - place.begin),
                             whole.owner};
    }
  }
  if (progress && total > 0) progress({task, total, total, Progress::Unit::kBytes});
  return tensors;
}

std::uint64_t PartialFile::Piece::missing_bytes() const {
  std::uint64_t bytes = end - begin;
  for (const std::uint64_t start : sound_steps) bytes -= step_size(start, end);
  return bytes;
}

fs::path PartialFile::path_of(const Piece& piece) const {
  return cache_ / file_.blob / fmt::format("{}-{}", piece.begin, piece.end);
}

// The seed ties the bytes to their file and their place in it.
std::uint64_t PartialFile::checksum(std::uint64_t start, std::string_view step) const {
  return fast_hash(step, fast_hash(file_.blob, start));
}

void PartialFile::find_sound_steps(Piece& piece) const {
  if (std::error_code ignored; !fs::exists(path_of(piece), ignored)) return;
  const MappedFile file(path_of(piece), MappedFile::Keep::kOnRequest);
  const std::uint64_t data = data_position(piece.end - piece.begin);
  for (std::uint64_t start = piece.begin; start < piece.end; start += kStepBytes) {
    const std::uint64_t offset = start - piece.begin;
    const std::uint64_t size = step_size(start, piece.end);
    if (data + offset + size > file.bytes().size()) break;
    if (piece.sound_steps.contains(start)) continue;
    std::uint64_t stored = 0;
    std::memcpy(&stored, &file.bytes()[checksum_position(offset)], kChecksumBytes);
    if (stored == checksum(start, file.bytes().substr(data + offset, size))) piece.sound_steps.insert(start);
  }
}

// Only the right bytes are ever written, and always to the same place, so neither a process that has the
// piece mapped nor one that also believes it holds the lock is harmed. The checksums make syncing needless.
bool PartialFile::complete(Piece& piece, const Report& report) {
  if (piece.missing_bytes() == 0) return true;
  HubClient& hub = checked_hub();
  if (!is_writable_folder(cache_ / file_.blob)) return false;
  const WritableFile lock(cache_ / file_.blob / "lock", kVariable);
  lock.lock([&] { report(piece.missing_bytes()); });
  find_sound_steps(piece);  // the lock's last holder may have done the work

  for (std::uint64_t start = piece.begin; start < piece.end; start += kStepBytes) {
    if (piece.sound_steps.contains(start)) continue;
    const auto step = hub.download_range(file_, start, step_size(start, piece.end),
                                         [&](std::uint64_t got) { report(piece.missing_bytes() - got); });
    if (!step) return false;
    const std::uint64_t sum = checksum(start, *step);
    const WritableFile out(path_of(piece), kVariable);
    out.write_at(data_position(piece.end - piece.begin) + (start - piece.begin), *step);
    out.write_at(checksum_position(start - piece.begin),
                 {reinterpret_cast<const char*>(&sum), kChecksumBytes});
    piece.sound_steps.insert(start);
  }
  return true;
}

Tensor PartialFile::mapped(const Piece& piece) const {
  const auto file = std::make_shared<const MappedFile>(path_of(piece), MappedFile::Keep::kOnRequest);
  const std::uint64_t size = piece.end - piece.begin;
  if (file->bytes().size() < data_position(size) + size) {
    fail("{}: was cut off while it was in use; run again", path_of(piece).string());
  }
  return {"U8", {size}, file->bytes().substr(data_position(size), size), file};
}

std::optional<Tensor> PartialFile::first_bytes(std::uint64_t count) {
  if (count == 0) return Tensor{};
  Piece piece{0, count};
  find_sound_steps(piece);
  if (!complete(piece, [](std::uint64_t) {})) return std::nullopt;
  return mapped(piece);
}

// Parts that were fetched at different times must be of the same file.
HubClient& PartialFile::checked_hub() {
  HubClient& hub = hub_();
  if (!hub_checked_ && hub.describe(file_.commit, file_.name) != file_) {
    fail("{}: holds parts of another {} than the hub now has at that commit; check HF_ENDPOINT, or delete it",
         cache_.string(), file_.name);
  }
  hub_checked_ = true;
  return hub;
}

}  // namespace turnout
