#include "inference/hub/part_cache.h"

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
#include "inference/hub/repo_cache.h"
#include "inference/hub/writable_file.h"

namespace turnout::inference {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPartsVariable = "TURNOUT_CACHE";
constexpr const char* kLockName = "lock";
// A chunk has one request and one checksum. It is large enough to hide a request's round trips, and small
// enough to download again.
constexpr std::uint64_t kChunkBytes = 32 << 20;
constexpr std::uint64_t kChecksumBytes = sizeof(std::uint64_t);

std::uint64_t chunk_size(std::uint64_t start, std::uint64_t end) {
  return std::min(kChunkBytes, end - start);
}

// Where a piece's file has the checksum of the chunk at `offset` in the piece.
std::uint64_t checksum_position(std::uint64_t offset) {
  return offset / kChunkBytes * kChecksumBytes;
}

// The bytes themselves start on the first cache line after the checksums.
std::uint64_t data_position(std::uint64_t piece_bytes) {
  return (checksum_position(piece_bytes) / 64 + 1) * 64;
}

bool is_writable_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  return fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK) == 0;
}

// The last byte may arrive more than once, so only report_end() reports that the task is done.
void report(const ProgressCallback& progress, const std::string& task, std::uint64_t done,
            std::uint64_t total) {
  if (progress && done < total) progress({task, done, total, Progress::Unit::kBytes});
}

void report_end(const ProgressCallback& progress, const std::string& task, std::uint64_t total) {
  if (progress && total > 0) progress({task, total, total, Progress::Unit::kBytes});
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
  inference::check_room(folder_, bytes, kPartsVariable);
}

PartialFile::PartialFile(const PartCache& cache, RemoteFile file, std::function<HubClient&()> hub)
    : cache_(cache.folder()),
      file_(std::move(file)),
      folder_(cache_ / file_.blob),
      hub_(std::move(hub)),
      blocks_(folder_ / "blocks", file_) {}

bool PartialFile::plan(const LayerOfTensor& wanted) {
  std::vector<TensorPlace> places;
  try {
    blocks_.load();
    if (!blocks_.has_begun() && !begin_scan()) return false;
    places = tensor_places(blocks_.header(), file_.size);
  } catch (const DamagedFile& error) {
    fail("{} on the hub: {}; try again, or choose another model", file_.name, error.what());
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
  find_cached_chunks();
  return true;
}

std::uint64_t PartialFile::missing_bytes() const {
  std::uint64_t bytes = 0;
  for (const Piece& piece : pieces_) bytes += piece.missing_bytes();
  return bytes;
}

std::optional<TensorMap> PartialFile::fetch(const ProgressCallback& progress) {
  const bool is_cached = pieces_.empty() || (blocks_.is_verified() && missing_bytes() == 0);
  if (!is_cached && !download_missing(progress)) return std::nullopt;
  TensorMap tensors;
  for (const Piece& piece : pieces_) {
    const Tensor whole = mapped(piece);
    for (const TensorPlace& place : piece.tensors) {
      tensors[place.name] = {place.dtype, place.shape,
                             whole.bytes.substr(place.begin - piece.begin, place.end - place.begin),
                             whole.owner};
    }
  }
  return tensors;
}

bool PartialFile::begin_scan() {
  HubClient& hub = checked_hub();
  if (!is_writable_folder(folder_)) return false;
  const WritableFile lock(folder_ / kLockName, kPartsVariable);
  lock.lock([] {});
  blocks_.load();
  if (blocks_.has_begun()) return true;

  const auto first = [&](std::uint64_t count) {
    return count == 0 ? std::string() : hub.download_range(file_, 0, count, [](std::uint64_t) {});
  };
  const auto start = first(std::min<std::uint64_t>(kSafetensorsStartBytes, file_.size));
  auto header = start ? first(safetensors_header_end(*start, file_.size)) : std::nullopt;
  if (!header) return false;
  tensor_places(*header, file_.size);  // a damaged one is not kept
  discard_all();                       // no scan has verified what is there
  blocks_.begin(*std::move(header));
  blocks_.save();
  return true;
}

bool PartialFile::download_missing(const ProgressCallback& progress) {
  checked_hub();
  if (!is_writable_folder(folder_)) return false;
  const std::string planned = blocks_.header();
  const WritableFile lock(folder_ / kLockName, kPartsVariable);
  lock.lock([&] {
    blocks_.load();
    report(progress, "downloading " + file_.name, blocks_.bytes_read(), file_.size);
  });
  // The lock's last holder may have done the work, or found it damaged.
  blocks_.load();
  if (blocks_.header() != planned) fail_to_match();
  find_cached_chunks();
  return (blocks_.is_verified() || finish_scan(progress)) && complete_pieces(progress);
}

// Keeps the wanted chunks as they pass. None is used before the whole has matched.
bool PartialFile::finish_scan(const ProgressCallback& progress) {
  const std::string task = "downloading " + file_.name;
  const auto read_chunk = [&](std::uint64_t end) {
    const std::uint64_t start = blocks_.bytes_read();
    auto chunk = checked_hub().download_range(file_, start, chunk_size(start, end), [&](std::uint64_t got) {
      report(progress, task, start + got, file_.size);
    });
    if (chunk) {
      blocks_.add(*chunk);
      // Save first: a stored chunk that the saved scan had not seen would pass for verified.
      blocks_.save();
    }
    return chunk;
  };
  const auto scan_to = [&](std::uint64_t end) {
    while (blocks_.bytes_read() < end) {
      if (!read_chunk(end)) return false;
    }
    return true;
  };

  for (Piece& piece : pieces_) {
    for (std::uint64_t start = piece.begin; start < piece.end; start += kChunkBytes) {
      if (start < blocks_.bytes_read()) continue;
      const auto chunk = scan_to(start) ? read_chunk(piece.end) : std::nullopt;
      if (!chunk) return false;
      store(piece, start, *chunk);
    }
  }
  if (!scan_to(file_.size)) return false;
  if (!blocks_.verify()) {
    discard_all();
    fail_to_match();
  }
  blocks_.save();
  report_end(progress, task, file_.size);
  return true;
}

// Each chunk comes with the rest of its first and last block, since only whole blocks can be checked.
bool PartialFile::complete_pieces(const ProgressCallback& progress) {
  constexpr std::uint64_t kBlock = BlockHashes::kBlockBytes;
  const std::string task = "downloading part of " + file_.name;
  const std::uint64_t total = missing_bytes();
  for (Piece& piece : pieces_) {
    for (std::uint64_t start = piece.begin; start < piece.end; start += kChunkBytes) {
      if (piece.cached_chunks.contains(start)) continue;
      const std::uint64_t size = chunk_size(start, piece.end);
      const std::uint64_t begin = start / kBlock * kBlock;
      const std::uint64_t end = std::min(file_.size, (start + size + kBlock - 1) / kBlock * kBlock);
      const std::uint64_t done = total - missing_bytes();
      const auto blocks = checked_hub().download_range(file_, begin, end - begin, [&](std::uint64_t got) {
        report(progress, task, done + std::min(got, size), total);
      });
      if (!blocks) return false;
      if (!blocks_.match(begin, *blocks)) fail_to_match();
      store(piece, start, std::string_view(*blocks).substr(start - begin, size));
    }
  }
  report_end(progress, task, total);
  return true;
}

void PartialFile::discard_all() const {
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename() != kLockName) unlink(entry->path().c_str());
  }
}

void PartialFile::fail_to_match() const {
  fail("{}: the download does not match its hash; try again, or check HF_ENDPOINT and any proxy", file_.name);
}

std::uint64_t PartialFile::Piece::missing_bytes() const {
  std::uint64_t bytes = end - begin;
  for (const std::uint64_t start : cached_chunks) bytes -= chunk_size(start, end);
  return bytes;
}

fs::path PartialFile::path_of(const Piece& piece) const {
  return folder_ / fmt::format("{}-{}", piece.begin, piece.end);
}

// The seed ties the bytes to their place, and to the scan that verified them.
std::uint64_t PartialFile::checksum(std::uint64_t start, std::string_view chunk) const {
  return fast_hash(chunk, fast_hash(blocks_.id(), start));
}

void PartialFile::find_cached_chunks() {
  for (Piece& piece : pieces_) {
    piece.cached_chunks.clear();
    if (std::error_code ignored; !fs::exists(path_of(piece), ignored)) continue;
    const MappedFile file(path_of(piece), MappedFile::Keep::kOnRequest);
    const std::uint64_t data = data_position(piece.end - piece.begin);
    for (std::uint64_t start = piece.begin; start < piece.end; start += kChunkBytes) {
      const std::uint64_t offset = start - piece.begin;
      const std::uint64_t size = chunk_size(start, piece.end);
      if (data + offset + size > file.bytes().size()) break;
      std::uint64_t stored = 0;
      std::memcpy(&stored, file.read(checksum_position(offset), kChecksumBytes).bytes.data(), kChecksumBytes);
      if (stored == checksum(start, file.read(data + offset, size).bytes)) piece.cached_chunks.insert(start);
    }
  }
}

// It does not sync, since a chunk that a crash damages fails its checksum.
void PartialFile::store(Piece& piece, std::uint64_t start, std::string_view chunk) const {
  const std::uint64_t sum = checksum(start, chunk);
  const WritableFile out(path_of(piece), kPartsVariable);
  out.write_at(data_position(piece.end - piece.begin) + (start - piece.begin), chunk);
  out.write_at(checksum_position(start - piece.begin), {reinterpret_cast<const char*>(&sum), kChecksumBytes});
  piece.cached_chunks.insert(start);
}

Tensor PartialFile::mapped(const Piece& piece) const {
  const auto file = std::make_shared<const MappedFile>(path_of(piece), MappedFile::Keep::kOnRequest);
  const std::uint64_t size = piece.end - piece.begin;
  if (file->bytes().size() < data_position(size) + size) {
    fail("{}: was cut off while it was in use; run again", path_of(piece).string());
  }
  return {"U8", {size}, file->bytes().substr(data_position(size), size), file};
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

}  // namespace turnout::inference
