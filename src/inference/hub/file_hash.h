#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace turnout::inference {

enum class HashKind { kSha256, kGitBlob };

HashKind hash_kind_of(std::string_view blob_name);

// Reads the whole file.
std::string hash_file(const std::filesystem::path& path, HashKind kind);

// The same, but cached in turnout_cache_dir(), if that is writable, for as long as the file keeps its
// device, inode, size, and times of modification and change.
std::string cached_hash(const std::filesystem::path& path, HashKind kind);

}  // namespace turnout::inference
