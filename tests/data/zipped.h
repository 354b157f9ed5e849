#pragma once

#include <zip.h>

#include <filesystem>
#include <map>
#include <string>

#include "base/file.h"

namespace turnout::test {

// The bytes of a zip archive, which is written to `file` on the way.
inline std::string zipped(const std::map<std::string, std::string>& members,
                          const std::filesystem::path& file) {
  zip_t* archive = zip_open(file.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : members)
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
  zip_close(archive);
  return read_file(file);
}

}  // namespace turnout::test
