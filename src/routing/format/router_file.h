// The container of a router: a safetensors file with a format version and a checksum. docs/architecture.md
// describes it.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/fail.h"
#include "base/safetensors.h"
#include "routing/format/example_store.h"

namespace turnout::routing {

inline constexpr std::string_view kRouterFileRemedy = "restore it from a copy, or train the router again";

// Adds the format's name and version, and the checksum of all the rest.
void seal_router_file(Safetensors& file);
// Reads the file into memory, without checking it.
Safetensors read_router_file(const std::filesystem::path& path, int threads);
// Throws unless this is a router file of a known version that matches its checksum.
void check_router_file(const Safetensors& file, const std::filesystem::path& path);
// Throws the error of a router file that cannot be read as safetensors.
[[noreturn]] void refuse_damaged_router(const DamagedFile& error);

// Runs a step of reading, and adds the file's name and a remedy to its errors.
template <typename Step>
auto naming_file(const std::filesystem::path& path, const Step& step) try {
  return step();
} catch (const Error& error) {
  fail("{}: {}; upgrade turnout, {}", path.string(), error.what(), kRouterFileRemedy);
}

// What can be read of a router file without its model.
struct StoredRows {
  RouterInfo info;  // only the version, the routes and their details
  ExampleStore examples;
};
StoredRows stored_rows(const Safetensors& file);

}  // namespace turnout::routing
