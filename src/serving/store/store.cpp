#include "serving/store/store.h"

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::serving {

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

}  // namespace turnout::serving
