// The limits that docs/data.md states.
#pragma once

#include <cstddef>

namespace turnout::data {

inline constexpr std::size_t kMaxLineBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;  // also of a workbook, unpacked
inline constexpr std::size_t kMaxKeptBytes = std::size_t{1} << 30;    // of the examples of one file
inline constexpr std::size_t kMaxFolderEntries = 100'000;

inline constexpr std::size_t kMaxDepth = 64;
inline constexpr std::size_t kMaxValues = 10'000'000;  // of a document, and cells of a table or a workbook
inline constexpr std::size_t kMaxYamlBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxYamlValueBytes = std::size_t{2} << 20;
inline constexpr std::size_t kMaxAliasBytes = std::size_t{64} << 20;

inline constexpr std::size_t kMaxZipRatio = 200;
inline constexpr std::size_t kMaxSheets = 1000;
inline constexpr std::size_t kMaxSheetRows = 1'048'576;
inline constexpr std::size_t kMaxColumns = 16'384;

}  // namespace turnout::data
