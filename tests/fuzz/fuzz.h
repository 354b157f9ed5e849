// What the fuzz targets share. A turnout::Error is a right answer to bad input, and anything else is a fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "turnout/error.h"

namespace turnout::fuzz {

// Each target defines this.
void try_input(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

template <typename Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

inline std::filesystem::path fixture(std::string_view name) {
  return std::filesystem::path(TURNOUT_FIXTURES) / name;
}

// In the working folder, which scripts/fuzz makes and removes.
inline std::filesystem::path write_scratch(const std::filesystem::path& name, std::string_view bytes) {
  std::filesystem::path path = std::filesystem::absolute("scratch" / name);
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // it may still be mapped
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace turnout::fuzz
