#include "serving/store/store.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "serving/store/shared_store.h"

namespace turnout::serving {
namespace {

// Whether it looks like postgresql:/user:password@host/db or user:password@host/db.
bool is_mistyped_url(std::string_view location) {
  const std::size_t at = location.find('@', location.find(':'));
  const std::string_view scheme = location.substr(0, std::min(location.find(':'), location.find("//")));
  const bool has_scheme = scheme != location && (scheme == "postgres" || scheme == "postgresql");
  if (!has_scheme && at == std::string_view::npos) return false;
  // A new file may be made in a folder that has such a name.
  std::error_code error;
  return !std::filesystem::exists(location.substr(0, location.find('/', at)), error);
}

}  // namespace

std::uint64_t size_of(Pieces pieces) {
  std::uint64_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  return size;
}

bool is_urgent(const Entry& entry) {
  using enum StoredChange::Kind;
  const StoredChange::Kind kind = entry.change.kind;
  return !entry.waits && (kind == kSwitchOff || kind == kSwitchOn || kind == kFreeze || kind == kThaw ||
                          kind == kUndo || kind == kRollBack);
}

Entry Store::append_with_blob(const std::string& router, Entry entry, Blob blob, Pieces pieces) {
  entry = append(router, std::move(entry));
  put_blob(std::move(blob), pieces);
  return entry;
}

std::optional<std::pair<Blob, std::string>> Store::whole_blob(const std::string& router,
                                                              const std::string& name) {
  std::string unread;
  while (std::optional<Blob> blob = find_blob(router, name)) {
    if (blob->version == unread)
      fail<StoreError>("the store lacks a part of '{}'; restore it from a copy", excerpt(name));
    std::string bytes;
    bytes.reserve(blob->size);
    if (read_blob(*blob, [&](std::string_view chunk) { bytes += chunk; }))
      return std::pair(*std::move(blob), std::move(bytes));
    unread = blob->version;
  }
  return std::nullopt;
}

bool is_database_url(std::string_view location) {
  if (location.starts_with("postgres://") || location.starts_with("postgresql://")) return true;
  // Taken for a file, it would be quoted with its password.
  if (location.find("://") != std::string_view::npos ||
      location.find("password=") != std::string_view::npos || is_mistyped_url(location))
    fail<UsageError>("the store is neither a file nor a URL that starts with postgresql://; correct it");
  return false;
}

std::string shown_store(const std::string& location) {
  return is_database_url(location) ? "PostgreSQL" : location;
}

std::unique_ptr<Store> open_store(const std::string& location, const Store::Log& log) {
  if (is_database_url(location)) return open_postgres_store(location, log);
  return open_sqlite_store(location, log);
}

}  // namespace turnout::serving
