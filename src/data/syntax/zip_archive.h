#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct zip;

namespace turnout::data {

// An archive in memory, which must outlive it.
class ZipArchive {
 public:
  ZipArchive(std::string_view bytes, std::string name);

  // Gives nothing if there is no such member. Throws once the members read are past the limits on size and
  // ratio.
  std::optional<std::string> read(const std::string& member);

 private:
  std::string name_;
  std::size_t bytes_left_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace turnout::data
