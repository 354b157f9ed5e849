#include "routing/format/router_file.h"

#include <utility>

#include "base/utf8.h"
#include "routing/format/manifest.h"

namespace turnout::routing {
namespace {

constexpr std::string_view kFormat = "turnout-router";
constexpr std::string_view kFormatVersion = "2";
// It lacks only what is optional, so it needs no migration.
constexpr std::string_view kFirstFormatVersion = "1";

}  // namespace

void seal_router_file(Safetensors& file) {
  file.metadata["format"] = kFormat;
  file.metadata["format_version"] = kFormatVersion;
  file.metadata["checksum"] = content_checksum(file);
}

Safetensors read_router_file(const std::filesystem::path& path, int threads) try {
  // A router lives long, and a mapped file that is overwritten in place would crash it.
  return read_safetensors(path, Access::kCopy, threads);
} catch (const DamagedFile& error) {
  refuse_damaged_router(error);
}

void check_router_file(const Safetensors& file, const std::filesystem::path& path) {
  const auto value = [&](const char* key) {
    const auto found = file.metadata.find(key);
    return found == file.metadata.end() ? std::string() : found->second;
  };
  if (!file.metadata.contains("format_version") || value("format") != kFormat)
    fail("{}: is not a router file; name one that `turnout train` wrote", path.string());
  if (value("format_version") != kFormatVersion && value("format_version") != kFirstFormatVersion) {
    fail("{}: has format version '{}', and this release reads up to {}; upgrade turnout", path.string(),
         excerpt(value("format_version")), kFormatVersion);
  }
  if (value("checksum") != content_checksum(file))
    fail("{}: does not match its checksum, so it was altered or damaged; {}", path.string(),
         kRouterFileRemedy);
}

void refuse_damaged_router(const DamagedFile& error) {
  fail("{}, so it is not a whole router file; check the path, {}", error.what(), kRouterFileRemedy);
}

StoredRows stored_rows(const Safetensors& file) {
  RouterInfo info = routes_in(file.metadata);
  ExampleStore examples(under_prefix(file.tensors, "examples."), info.routes.size());
  return {std::move(info), std::move(examples)};
}

}  // namespace turnout::routing
