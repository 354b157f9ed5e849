#include "serving/store/sqlite/sqlite_blobs.h"

#include <fcntl.h>

#include <fstream>
#include <set>

#include "base/fail.h"
#include "base/file.h"
#include "serving/store/sql_rows.h"
#include "serving/store/sqlite/sqlite_files.h"

namespace turnout::serving::sqlite {

namespace fs = std::filesystem;

Blobs::Blobs(SyncedDatabase& synced, std::string file_prefix)
    : database_(synced.database), mutex_(synced.mutex), prefix_(std::move(file_prefix)) {}

void Blobs::tidy() {
  const std::vector<Blob> blobs = all();
  std::set<std::string> versions;
  for (const Blob& blob : blobs) versions.insert(blob.version);
  const fs::path prefix = fs::absolute(prefix_);
  const std::string start = prefix.filename();
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(prefix.parent_path(), error)) {
    const std::string name = entry.path().filename();
    const std::string version = name.starts_with(start) ? name.substr(start.size()) : "";
    if (time_of_id(version) && !versions.contains(version)) remove_file(version);
  }
  for (const Blob& blob : blobs) {
    if (blob.kind != BlobKind::kPlain && fs::file_size(prefix_ + blob.version, error) != blob.size)
      drop(blob.router, blob.name);
  }
}

std::optional<Blob> Blobs::put(Blob blob, Pieces pieces, const std::optional<std::string>& if_version,
                               const Committer& commit) {
  blob.version = unique_id();
  blob.size = size_of(pieces);
  std::optional<std::string> in_row;
  std::string unwanted = blob.version;
  const auto replace_row = [&] {
    const std::string before = version_of(blob.router, blob.name);
    if (if_version.value_or(before) != before) return;
    Statement(database_, "INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?, ?, ?, ?)")
        .with(blob.router, blob.name, static_cast<std::int64_t>(blob.kind), blob.note, blob.version,
              as_limit(blob.size), in_row ? std::optional(Bytes{*in_row}) : std::nullopt)
        .step();
    unwanted = before;
  };
  try {
    if (blob.kind == BlobKind::kPlain) {
      in_row.emplace();
      for (const std::string_view piece : pieces) *in_row += piece;
    } else {
      write_file(blob.version, pieces);
    }
    commit(replace_row);
  } catch (const StoreError&) {
    remove_file(blob.version);
    throw;
  }
  remove_file(unwanted);
  return unwanted == blob.version ? std::nullopt : std::optional(std::move(blob));
}

void Blobs::rename_router(const std::string& from, const std::string& to, const Committer& commit) {
  std::vector<std::string> replaced;
  commit([&] {
    Statement dropped(database_, "DELETE FROM blobs WHERE router = ? RETURNING version");
    for (dropped.with(to); dropped.step();) replaced.push_back(dropped.text(0));
    Statement(database_, "UPDATE blobs SET router = ?2 WHERE router = ?1").with(from, to).step();
  });
  for (const std::string& version : replaced) remove_file(version);
}

std::optional<Blob> Blobs::find(const std::string& router, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  Statement row(database_, fmt::format("SELECT {} FROM blobs WHERE router = ? AND name = ?", kBlobColumns));
  return row.with(router, name).step() ? std::optional(blob_in(row)) : std::nullopt;
}

bool Blobs::read(const Blob& blob, const ByteSink& sink) {
  if (blob.kind == BlobKind::kPlain) {
    std::string bytes;
    {
      const std::scoped_lock lock(mutex_);
      Statement row(database_, "SELECT bytes FROM blobs WHERE router = ? AND name = ? AND version = ?");
      if (!row.with(blob.router, blob.name, blob.version).step()) return false;
      bytes = row.text(0);
    }
    for (std::size_t at = 0; at < bytes.size(); at += kChunkBytes)
      sink(std::string_view(bytes).substr(at, kChunkBytes));
    return true;
  }
  std::ifstream file(prefix_ + blob.version, std::ios::binary);
  std::string chunk;
  for (std::uint64_t left = blob.size; left > 0; left -= chunk.size()) {
    chunk.resize(std::min<std::uint64_t>(left, kChunkBytes));
    if (!file.read(chunk.data(), std::ssize(chunk))) return false;
    sink(chunk);
  }
  return true;
}

// The file goes first, which on a full disk makes room for the commit.
void Blobs::drop(const std::string& router, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  remove_file(version_of(router, name));
  Statement(database_, "DELETE FROM blobs WHERE router = ? AND name = ?").with(router, name).step();
}

std::vector<Blob> Blobs::all() {
  const std::scoped_lock lock(mutex_);
  std::vector<Blob> found;
  for (Statement rows(database_, fmt::format("SELECT {} FROM blobs ORDER BY router, name", kBlobColumns));
       rows.step();)
    found.push_back(blob_in(rows));
  return found;
}

std::string Blobs::version_of(const std::string& router, const std::string& name) {
  Statement row(database_, "SELECT version FROM blobs WHERE router = ? AND name = ?");
  return row.with(router, name).step() ? row.text(0) : "";
}

// The empty file gives its mode to the one that replaces it.
void Blobs::write_file(const std::string& version, Pieces pieces) const try {
  if (!open_file(prefix_ + version, O_WRONLY | O_CREAT | O_EXCL))
    fail("{}{}: cannot be created ({}); make room on its disk", prefix_, version, system_error_text());
  AtomicFile file(prefix_ + version);
  for (const std::string_view piece : pieces) file.write(piece);
  file.commit();
} catch (const Error& error) {
  throw StoreFull(error.what());
}

void Blobs::remove_file(const std::string& version) const {
  std::error_code ignored;
  if (!version.empty()) fs::remove(prefix_ + version, ignored);
}

}  // namespace turnout::serving::sqlite
